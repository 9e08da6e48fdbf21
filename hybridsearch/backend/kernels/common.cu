// What the kernels share. `Backend`, in base.py, says what each kernel computes.
//
// A block's threads divide its work only through EACH, and keep nothing of a loop across a barrier
// but in shared memory or as a partial result. So any number of threads will do, even one.

#define KERNEL extern "C" __global__ void
#define EACH(i, count) for (int i = threadIdx.x; i < (count); i += blockDim.x)

constexpr int MOST_THREADS = 256;
constexpr int LONGEST = 4096;  // samples in a transform that is made in shared memory

typedef float2 Complex;

__device__ inline Complex operator+(Complex a, Complex b) { return {a.x + b.x, a.y + b.y}; }
__device__ inline Complex operator-(Complex a, Complex b) { return {a.x - b.x, a.y - b.y}; }
__device__ inline Complex operator*(Complex a, float b) { return {a.x * b, a.y * b}; }
__device__ inline Complex operator*(Complex a, Complex b) {
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}
__device__ inline Complex conjugate(Complex a) { return {a.x, -a.y}; }
__device__ inline float square(Complex a) { return a.x * a.x + a.y * a.y; }

constexpr float TURNS_IN_A_RADIAN = 0.159154943f;

__device__ inline Complex phasor(float turns) {
    Complex z;
    sincospif(2 * turns, &z.y, &z.x);
    return z;
}

// A series is zero beyond its ends.
template <class T>
__device__ T sample(const T* series, int length, int t) {
    return 0 <= t && t < length ? series[t] : T{};
}

// Leave in z the transform, forward (-1) or inverse (+1), of the samples that `input` gives.
template <class Input>
__device__ void transform(Complex* z, int size, float sign, Input input) {
    EACH(t, size) z[__brev(t) >> (__clz(size) + 1)] = input(t);
    __syncthreads();
    for (int half = 1; half < size; half *= 2) {
        const float step = sign / half;
        EACH(pair, size / 2) {
            const int k = pair & (half - 1), t = 2 * pair - k;
            Complex turn;
            sincospif(step * k, &turn.y, &turn.x);
            const Complex even = z[t], odd = z[t + half] * turn;
            z[t] = even + odd;
            z[t + half] = even - odd;
        }
        __syncthreads();
    }
}
