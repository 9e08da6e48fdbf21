// Enough of CUDA to run, one thread after another, a kernel whose threads do not communicate.
#include <cstddef>
#include <utility>

#define __global__
struct float2 { float x, y; };
static struct { unsigned x; } blockIdx, blockDim, threadIdx;

template <class... Parameters, std::size_t... i>
void call(void (*kernel)(Parameters...), void** arguments, std::index_sequence<i...>) {
    kernel(*static_cast<Parameters*>(arguments[i])...);
}

// As cuLaunchKernel, this takes the address of each argument.
template <class... Parameters>
void run(void (*kernel)(Parameters...), unsigned blocks, unsigned threads, void** arguments) {
    blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x)
        for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x)
            call(kernel, arguments, std::index_sequence_for<Parameters...>{});
}

#define LAUNCHER(kernel) \
    extern "C" void launch(unsigned blocks, unsigned threads, void** arguments) { \
        run(kernel, blocks, threads, arguments); \
    }
