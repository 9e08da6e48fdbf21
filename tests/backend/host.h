// Enough of CUDA to run our kernels with one thread in each block, one block after another.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#define __global__
#define __device__
#define __shared__ static
using std::min;
struct float2 { float x, y; };
struct double2 { double x, y; };
static struct { int x; } blockIdx, blockDim{1}, threadIdx{0};

inline void __syncthreads() {}
inline int __clz(int x) { return __builtin_clz(x); }
inline unsigned __brev(unsigned x) {
    x = __builtin_bswap32(x);
    x = (x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f);
    x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
    return (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
}
inline float rsqrtf(float x) { return 1 / std::sqrt(x); }
inline void turn_by(double x, float* sine, float* cosine) { *sine = sin(x), *cosine = cos(x); }
#define __expf std::exp
#define __sincosf turn_by
#define sincospif(x, sine, cosine) turn_by(M_PI * (x), sine, cosine)

template <class... Parameters, std::size_t... i>
void call(void (*kernel)(Parameters...), void** arguments, std::index_sequence<i...>) {
    kernel(*static_cast<Parameters*>(arguments[i])...);
}

// As cuLaunchKernel, this takes the address of each argument.
template <class... Parameters>
void run(void (*kernel)(Parameters...), int blocks, void** arguments) {
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x)
        call(kernel, arguments, std::index_sequence_for<Parameters...>{});
}

#define LAUNCHER(kernel) \
    extern "C" void launch_##kernel(int blocks, void** arguments) { run(kernel, blocks, arguments); }
