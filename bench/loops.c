/* Repeats a call of each library, so that no timed call pays for Python. The functions come as
 * pointers, so this file needs none of the libraries' headers. */

enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111, TRANSPOSE = 112 }; /* as in cblas.h */

typedef int module_run(void *instance, const void *const *inputs, void *const *outputs);
typedef int dnnl_execute(void *primitive, void *stream, int count, const void *arguments);
typedef int dnnl_wait(void *stream);
typedef void blas_sgemm(int order, int a_form, int b_form, int m, int n, int k, float alpha,
                        const float *a, int a_stride, const float *b, int b_stride, float beta,
                        float *c, int c_stride);
typedef void blas_sgemv(int order, int form, int rows, int columns, float alpha,
                        const float *matrix, int stride, const float *x, int x_step, float beta,
                        float *y, int y_step);

int repeat_module(int calls, module_run *run, void *instance, const void *const *inputs,
                  void *const *outputs) {
  int status = 0;
  for (int call = 0; call < calls && status == 0; call++)
    status = run(instance, inputs, outputs);
  return status;
}

int repeat_primitive(int calls, dnnl_execute *execute, dnnl_wait *wait, void *primitive,
                     void *stream, int count, const void *arguments) {
  int status = 0;
  for (int call = 0; call < calls && status == 0; call++) {
    status = execute(primitive, stream, count, arguments);
    if (status == 0)
      status = wait(stream);
  }
  return status;
}

/* `b` is [k, n], or [n, k] if `transposed`. */
int repeat_sgemm(int calls, blas_sgemm *sgemm, int transposed, int m, int n, int k, const float *a,
                 const float *b, float *c) {
  for (int call = 0; call < calls; call++)
    sgemm(ROW_MAJOR, NO_TRANSPOSE, transposed ? TRANSPOSE : NO_TRANSPOSE, m, n, k, 1, a, k, b,
          transposed ? k : n, 0, c, n);
  return 0;
}

/* The same product, for m = 1. */
int repeat_sgemv(int calls, blas_sgemv *sgemv, int transposed, int n, int k, const float *a,
                 const float *b, float *c) {
  for (int call = 0; call < calls; call++) {
    if (transposed)
      sgemv(ROW_MAJOR, NO_TRANSPOSE, n, k, 1, b, k, a, 1, 0, c, 1);
    else
      sgemv(ROW_MAJOR, TRANSPOSE, k, n, 1, b, n, a, 1, 0, c, 1);
  }
  return 0;
}

#ifdef __x86_64__
/* Twelve independent chains keep two units busy at a latency of up to six cycles. */
#define CHAINS(text) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11\n" text "\n.endr\n"
#define MULTIPLY_ADDS(steps, vector)                                                               \
  __asm__ volatile("vzeroall\n1:\n" CHAINS("vfmadd231ps %%" vector "15, %%" vector "15, %%" vector \
                                           "\\n") "dec %0\njnz 1b\nvzeroupper"                     \
                   : "+r"(steps)                                                                   \
                   :                                                                               \
                   : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", \
                     "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")

/* A call does `flops` operations in the widest vectors, and touches no memory. */
int repeat_multiply_adds(int calls, long long flops) {
  if (!__builtin_cpu_supports("fma"))
    return 1;
  int lanes = __builtin_cpu_supports("avx512f") ? 16 : 8;
  long long steps = (calls * flops / (2LL * 12 * lanes)) + 1;
  if (lanes == 16)
    MULTIPLY_ADDS(steps, "zmm");
  else
    MULTIPLY_ADDS(steps, "ymm");
  return 0;
}
#else
/* Twenty chains keep four NEON units busy at a latency of up to five cycles. */
#define CHAINS(text) ".irp n,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27\n" text "\n.endr\n"
#define CLEAR CHAINS("movi v\\n\\().4s, 0") "movi v31.4s, 0\n"
#define STEP CHAINS("fmla v\\n\\().4s, v31.4s, v31.4s")

int repeat_multiply_adds(int calls, long long flops) {
  long long steps = (calls * flops / (2LL * 20 * 4)) + 1;
  __asm__ volatile(CLEAR "1:\n" STEP "subs %0, %0, 1\nb.ne 1b"
                   : "+r"(steps)
                   :
                   : "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "v17", "v18",
                     "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v31");
  return 0;
}
#endif
