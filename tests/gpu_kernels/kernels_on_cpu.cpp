// The kernels' own source, compiled with the headers in shim/.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "gpu_kernels/activation.cu"
#include "gpu_kernels/adamw.cu"
#include "gpu_kernels/cross_entropy.cu"
#include "gpu_kernels/join.cu"
#include "gpu_kernels/paged_attention.cu"
#include "gpu_kernels/residual.cu"
#include "gpu_kernels/rotary.cu"
// NOLINTEND(bugprone-suspicious-include)

cudaStream_t gpu::current_stream() { return nullptr; }
