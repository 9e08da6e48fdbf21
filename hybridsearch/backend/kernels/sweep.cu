// One spectrum through WIDTH filters in each block: the products, their inverse transforms in three
// rounds of radix 8, and what is wanted of those. The outputs never leave shared memory.

constexpr int SWEEP = 512, WIDTH = 8;
constexpr int STRIDE = SWEEP + SWEEP / 8 + 1;  // with gaps that spread the threads over the banks

__device__ inline int spread(int t) { return t + (t >> 3); }
__device__ inline Complex times_i(Complex a) { return {-a.y, a.x}; }
__device__ inline Complex eighth_turn(Complex a) { return (a + times_i(a)) * 0.707106781f; }

__device__ inline void radix4(Complex a, Complex b, Complex c, Complex d, Complex* y) {
    y[0] = (a + c) + (b + d);
    y[1] = (a - c) + times_i(b - d);
    y[2] = (a + c) - (b + d);
    y[3] = (a - c) - times_i(b - d);
}

// Write the inverse transform of eight values `step` apart.
__device__ inline void radix8(const Complex* x, Complex* y, int step) {
    Complex even[4], odd[4];
    radix4(x[0], x[2], x[4], x[6], even);
    radix4(x[1], x[3], x[5], x[7], odd);
    odd[1] = eighth_turn(odd[1]);
    odd[2] = times_i(odd[2]);
    odd[3] = times_i(eighth_turn(odd[3]));
#pragma unroll
    for (int k = 0; k < 4; ++k) {
        y[k * step] = even[k] + odd[k];
        y[(k + 4) * step] = even[k] - odd[k];
    }
}

// The same in place, after turning value j by j times a fraction of a circle.
__device__ inline void turned_radix8(Complex* z, int step, float fraction) {
    Complex turn, x[8];
    __sincosf(6.28318531f * fraction, &turn.y, &turn.x);
    Complex power = turn;
    x[0] = z[0];
#pragma unroll
    for (int j = 1; j < 8; ++j) {
        x[j] = z[j * step] * power;
        power = power * turn;
    }
    radix8(x, z, step);
}

// `FilterSets`. With no terms the table holds each filter's bins, and otherwise its coordinates.
struct Filters {
    const Complex* table;
    const float* basis;
    int terms, amplitude_terms;

    __device__ Complex at(int filter, int bin) const {
        if (!terms) return table[filter * SWEEP + bin];
        const float* own = reinterpret_cast<const float*>(table + filter * ((terms + 1) / 2));
        const float* functions = basis + bin * terms;
        float amplitude = 0, turns = 0;
        for (int k = 0; k < amplitude_terms; ++k) amplitude += own[k] * functions[k];
        for (int k = amplitude_terms; k < terms; ++k) turns += own[k] * functions[k];
        return phasor(turns) * amplitude;
    }
};

// Sample t of the output of the filter `index(f)` is left at z[f * STRIDE + spread(t)].
template <class Index>
__device__ void sweep(Complex* z, const Complex* spectrum, Filters filters, int count, Index index) {
    EACH(n, count * 64) {
        const int f = n >> 6, a = n >> 3 & 7, b = n & 7, filter = index(f);
        Complex x[8];
#pragma unroll
        for (int j = 0; j < 8; ++j)
            x[j] = spectrum[a + 8 * b + 64 * j] * filters.at(filter, a + 8 * b + 64 * j);
        radix8(x, z + f * STRIDE + spread(64 * a + 8 * b), 1);
    }
    __syncthreads();
    EACH(n, count * 64)
        turned_radix8(z + (n >> 6) * STRIDE + 72 * (n >> 3 & 7) + (n & 7), 9, (n & 7) / 64.f);
    __syncthreads();
    EACH(n, count * 64) turned_radix8(z + (n >> 6) * STRIDE + spread(n & 63), 72, (n & 63) / 512.f);
    __syncthreads();
}

KERNEL snr_series(
    const Complex* spectra, const Complex* table, int size, const float* basis, int terms,
    int amplitude_terms, const int* sets, const int* kept, const float* scale, int wanted,
    int start, const Complex* matrix, int rows, int columns, Complex* out)
{
    __shared__ Complex z[WIDTH * STRIDE];
    const int batches = (wanted + WIDTH - 1) / WIDTH, i = blockIdx.x / batches;
    const int skipped = blockIdx.x % batches * WIDTH, count = min(WIDTH, wanted - skipped);
    const int first = i * wanted + skipped;
    const Filters filters{table, basis, terms, amplitude_terms};
    sweep(z, spectra + i * SWEEP, filters, count, [&](int f) {
        return sets[i] * size + kept[first + f];
    });
    EACH(n, count * columns) {
        const int f = n / columns, column = n % columns;
        Complex sum{};
        for (int t = 0; t < rows; ++t)
            sum = sum + z[f * STRIDE + spread(start + t)] * matrix[t * columns + column];
        out[first * columns + n] = sum * scale[first + f];
    }
}

constexpr int RUN = 16;  // samples of a time bin that one thread searches
constexpr int MOST_RUNS = 64;  // of one filter

// `out` has the powers, and from `results` on their places.
KERNEL peaks(
    const Complex* spectra, const Complex* table, int size, const float* basis, int terms,
    int amplitude_terms, const int* sets, const Complex* halfway, int start, int bins, int bin_size,
    int results, float* out)
{
    __shared__ Complex z[WIDTH * STRIDE];
    __shared__ float2 found[MOST_RUNS * WIDTH];
    const int batches = (size + WIDTH - 1) / WIDTH, i = blockIdx.x / batches;
    const int skipped = blockIdx.x % batches * WIDTH, count = min(WIDTH, size - skipped);
    const int first = sets[i] * size + skipped, runs = (bin_size + RUN - 1) / RUN;
    const Filters filters{table, basis, terms, amplitude_terms};
    sweep(z, spectra + i * SWEEP, filters, count, [&](int f) { return first + f; });
    EACH(n, bins * runs * WIDTH) {
        const int f = n % WIDTH, low = n / WIDTH % runs * RUN;
        if (f >= count) continue;
        const int origin = start + n / WIDTH / runs * bin_size;
        const Complex c = halfway[first + f];
        Complex here = z[f * STRIDE + spread(origin + low)];
        float2 best{0, 2.f * low};
        for (int t = low; t < min(low + RUN, bin_size); ++t) {
            const Complex after = z[f * STRIDE + spread(origin + t + 1)];
            const float whole = square(here);
            const float half = square((after + here) * c.x + times_i(after - here) * c.y);
            if (whole > best.x) best = {whole, 2.f * t};
            if (half > best.x) best = {half, 2.f * t + 1};
            here = after;
        }
        found[n] = best;
    }
    __syncthreads();
    EACH(n, bins * WIDTH) {
        const int f = n % WIDTH, c = n / WIDTH, at = (i * bins + c) * size + skipped + f;
        if (f >= count) continue;
        const float2* own = found + c * runs * WIDTH + f;
        float2 best = own[0];
        for (int run = 1; run < runs; ++run)
            if (own[run * WIDTH].x > best.x) best = own[run * WIDTH];
        out[at] = best.x;
        out[results + at] = best.y;
    }
}
