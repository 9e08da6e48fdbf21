// Whole series, in long blocks on either side of cuFFT or in short frames.

constexpr int PIECE = 2048;  // samples of a long block that a block of threads copies

// Call `visit` with the row and column of each element in this block's piece of a matrix.
template <class Visit>
__device__ void each_in_piece(int columns, Visit visit) {
    const int pieces = (columns + PIECE - 1) / PIECE, first = blockIdx.x % pieces * PIECE;
    EACH(j, min(PIECE, columns - first)) visit(blockIdx.x / pieces, first + j);
}

template <class Real>
__device__ void cut(
    const Real* series, int length, int start, int step, double level, const double* fade,
    int fading, int size, Real* blocks)
{
    each_in_piece(size, [&](int block, int j) {
        const int t = start + block * step + j;
        Real value = 0;
        if (0 <= t && t < length) {
            value = series[t] - Real(level);
            if (t < fading) value *= fade[t];
            if (length - 1 - t < fading) value *= fade[length - 1 - t];
        }
        blocks[block * size + j] = value;
    });
}

KERNEL cut_float32(
    const float* series, int length, int start, int step, double level, const double* fade,
    int fading, int size, float* blocks)
{
    cut(series, length, start, step, level, fade, fading, size, blocks);
}

KERNEL cut_float64(
    const double* series, int length, int start, int step, double level, const double* fade,
    int fading, int size, double* blocks)
{
    cut(series, length, start, step, level, fade, fading, size, blocks);
}

template <class Pair>
__device__ void respond(const Pair* spectra, int size, const Pair* response, int bins, Complex* out)
{
    each_in_piece(bins, [&](int block, int j) {
        const Pair a = spectra[block * size + j], b = response[j];
        out[block * bins + j] = {float(a.x * b.x - a.y * b.y), float(a.x * b.y + a.y * b.x)};
    });
}

KERNEL respond_complex64(
    const Complex* spectra, int size, const Complex* response, int bins, Complex* out)
{
    respond(spectra, size, response, bins, out);
}

KERNEL respond_complex128(
    const double2* spectra, int size, const double2* response, int bins, Complex* out)
{
    respond(spectra, size, response, bins, out);
}

// Rows from `first` of every spectrum through the first filter, then through the second, and so on.
KERNEL products(
    const Complex* spectra, int count, int bins, int first_bin, const Complex* filters,
    int filter_count, int size, int first, Complex* out)
{
    each_in_piece(size, [&](int i, int j) {
        const int filter = (first + i) / count, block = (first + i) % count;
        out[i * size + j] = filter < filter_count
            ? spectra[block * bins + first_bin + j] * filters[filter * size + j] : Complex{};
    });
}

// Rows from `first` of such an order: `count` blocks make a series of `length` samples.
template <class T>
__device__ void join(
    const T* blocks, int size, int start, int kept, int first, int count, int length, T* series)
{
    each_in_piece(kept, [&](int i, int j) {
        const int t = (first + i) % count * kept + j;
        if (t < length) series[(first + i) / count * length + t] = blocks[i * size + start + j];
    });
}

KERNEL join_float32(
    const float* blocks, int size, int start, int kept, int first, int count, int length,
    float* series)
{
    join(blocks, size, start, kept, first, count, length, series);
}

KERNEL join_complex64(
    const Complex* blocks, int size, int start, int kept, int first, int count, int length,
    Complex* series)
{
    join(blocks, size, start, kept, first, count, length, series);
}

__device__ void transform_frame(
    Complex* z, const float* series, int length, int start, const float* window, int size)
{
    transform(z, size, -1, [&](int t) {
        return Complex{sample(series, length, start + t) * window[t], 0};
    });
}

// A block for each frame.
KERNEL periodograms(
    const float* series, int length, const float* window, int size, int first, float* power)
{
    __shared__ Complex z[LONGEST];
    const int frame = blockIdx.x, hop = size / 2;
    transform_frame(z, series, length, first + frame * hop, window, size);
    EACH(j, hop + 1) power[frame * (hop + 1) + j] = square(z[j]);
}

// A block for each half frame of the result, to which two frames add.
KERNEL equalise(
    const float* series, int length, const float* window, int size, const float* gain,
    const float* shares, int bands, float* out)
{
    __shared__ Complex spectrum[LONGEST / 2], z[LONGEST / 2];
    const int hop = size / 2, first = blockIdx.x * hop;
    for (int later = 0; later < 2; ++later) {
        const int frame = blockIdx.x + later, offset = later ? 0 : hop;
        transform_frame(spectrum, series, length, first - offset, window, size);
        transform(z, size, 1, [&](int j) {
            float factor = 0;
            for (int band = 0; band < bands; ++band)
                factor += gain[frame * bands + band] * shares[band * (hop + 1) + min(j, size - j)];
            return spectrum[j] * factor;
        });
        EACH(t, min(hop, length - first))
            out[first + t] = (later ? out[first + t] : 0) + z[offset + t].x * window[offset + t];
    }
}
