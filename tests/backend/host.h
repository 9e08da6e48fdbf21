// Enough of CUDA to run our kernels on the host. A block's threads take turns, each running from
// one barrier to the next, so a barrier that is missing gives a wrong result.
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <utility>

#define __global__
#define __device__
#define __shared__ static
using std::min;
struct float2 { float x, y; };
struct double2 { double x, y; };
static struct { int x; } blockIdx, blockDim, threadIdx;

static struct { ucontext_t context; char stack[1 << 15]; } threads[256];
static ucontext_t scheduler;
static std::function<void()> body;
static int finished;

inline void __syncthreads() {
    if (blockDim.x > 1) swapcontext(&threads[threadIdx.x].context, &scheduler);
}

// The last thread goes first in every other block.
inline void run_block() {
    if (blockDim.x == 1) return threadIdx.x = 0, body();
    for (auto& thread : threads) {
        getcontext(&thread.context);
        thread.context.uc_stack = {.ss_sp = thread.stack, .ss_size = sizeof thread.stack};
        thread.context.uc_link = &scheduler;
        makecontext(&thread.context, [] { body(), ++finished; }, 0);
    }
    for (finished = 0; !finished;)
        for (int turn = 0; turn < blockDim.x; ++turn) {
            threadIdx.x = blockIdx.x % 2 ? blockDim.x - 1 - turn : turn;
            swapcontext(&scheduler, &threads[threadIdx.x].context);
        }
}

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

// As cuLaunchKernel, it takes the address of each argument.
#define LAUNCHER(kernel) \
    extern "C" void launch_##kernel(int blocks, int threads, void** arguments) { \
        run(kernel, blocks, threads, arguments); \
    }
template <class... Parameters>
void run(void (*kernel)(Parameters...), int blocks, int threads, void** arguments) {
    blockDim.x = threads;
    body = [=] { call(kernel, arguments, std::index_sequence_for<Parameters...>{}); };
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) run_block();
}
