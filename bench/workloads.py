"""The operators that are compared, with their results in float64."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from native import Array

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Matmul:
    m: int
    n: int
    k: int
    kind = "matmul"
    weights_name = "B"

    @property
    def name(self) -> str:
        return f"matmul-{self.m}x{self.n}x{self.k}"

    @property
    def spec(self) -> str:
        return f"matmul:m={self.m},n={self.n},k={self.k}"

    @property
    def shapes(self) -> tuple[Shape, Shape, Shape]:
        """Of the input, the weights and the output."""
        return (self.m, self.k), (self.k, self.n), (self.m, self.n)

    @property
    def flops(self) -> int:
        return 2 * self.m * self.n * self.k

    def reference(self, data: Array, weights: Array) -> NDArray[np.float64]:
        return data.astype(np.float64) @ weights.astype(np.float64)


@dataclass(frozen=True)
class Convolution:
    """Of one square image, with channels last, padded by half the kernel."""

    size: int
    ci: int
    co: int
    kernel: int
    stride: int = 1
    kind = "conv"
    weights_name = "W"

    @property
    def pad(self) -> int:
        return self.kernel // 2

    @property
    def output_size(self) -> int:
        return (self.size + 2 * self.pad - self.kernel) // self.stride + 1

    @property
    def name(self) -> str:
        return f"conv-{self.kernel}x{self.kernel}s{self.stride}-at{self.size}-{self.ci}to{self.co}"

    @property
    def spec(self) -> str:
        return (
            f"conv2d:n=1,h={self.size},w={self.size},ci={self.ci},co={self.co},"
            f"kernel={self.kernel},stride={self.stride},pad={self.pad},groups=1"
        )

    @property
    def shapes(self) -> tuple[Shape, Shape, Shape]:
        """Of the input, the weights and the output."""
        return (
            (1, self.size, self.size, self.ci),
            (self.kernel, self.kernel, self.ci, self.co),
            (1, self.output_size, self.output_size, self.co),
        )

    @property
    def flops(self) -> int:
        return 2 * self.output_size**2 * self.kernel**2 * self.ci * self.co

    def reference(self, data: Array, weights: Array) -> NDArray[np.float64]:
        padded = np.pad(data[0].astype(np.float64), [(self.pad,) * 2, (self.pad,) * 2, (0, 0)])
        windows = sliding_window_view(padded, (self.kernel, self.kernel, self.ci))
        strided = windows[:: self.stride, :: self.stride, 0]
        return np.tensordot(strided, weights.astype(np.float64), axes=3)[np.newaxis]


Workload = Matmul | Convolution

WORKLOADS: tuple[Workload, ...] = (
    Matmul(128, 768, 768),  # BERT-base: a projection, then the two feed-forward layers
    Matmul(128, 3072, 768),
    Matmul(128, 768, 3072),
    Matmul(3136, 256, 64),  # ResNet-50: a 1x1 convolution at 56x56
    Matmul(127, 331, 509),  # primes, which no tile divides
    Matmul(1, 1000, 2048),  # ResNet-50: the classifier
    Convolution(224, 3, 64, kernel=7, stride=2),  # all from ResNet-50
    Convolution(56, 64, 64, kernel=3),
    Convolution(14, 256, 256, kernel=3),
    Convolution(7, 512, 512, kernel=3),
    Convolution(56, 128, 128, kernel=3, stride=2),
)
LARGE_MATMULS = (Matmul(1024, 1024, 1024), Matmul(2048, 2048, 2048))
