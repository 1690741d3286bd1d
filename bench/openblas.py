"""OpenBLAS as a peer, from the scipy-openblas32 package."""

import ctypes
import importlib.metadata

from native import Array, address, aligned, repeater
from timing import Contestant
from workloads import Matmul, Workload


class OpenBlas:
    def __init__(self) -> None:
        package = importlib.metadata.distribution("scipy-openblas32")
        path = package.locate_file("scipy_openblas32/lib/libscipy_openblas.so")
        self._library = ctypes.CDLL(str(path))
        self._library.scipy_openblas_get_config.restype = ctypes.c_char_p

    def __str__(self) -> str:
        return str(self._library.scipy_openblas_get_config().decode())

    def variants(
        self, workload: Workload, threads: int, data: Array, weights: Array, output: Array
    ) -> list[Contestant]:
        """OpenBLAS cannot keep packed weights, but it may have them transposed ahead."""
        if not isinstance(workload, Matmul):
            return []
        self._library.scipy_openblas_set_num_threads(threads)
        routines: dict[str, tuple[int, ...]] = {"sgemm": (workload.m, workload.n, workload.k)}
        if workload.m == 1:
            routines["sgemv"] = (workload.n, workload.k)
        variants = []
        for transposed, matrix in ((False, weights), (True, aligned(weights.T))):
            buffers = (address(data), address(matrix), address(output))
            for routine, sizes in routines.items():
                function = self._library[f"scipy_cblas_{routine}"]
                repeat = repeater(f"repeat_{routine}", function, transposed, *sizes, *buffers)
                name = f"OpenBLAS, {routine}" + (", B transposed" if transposed else "")
                variants.append(Contestant.writing_to(name, repeat, [output]))
        return variants
