// Short pieces of a series through single filters. Unless stated, a block makes one result.

KERNEL spectra(
    const Complex* series, int length, const int* starts, int size, int first, int bins,
    Complex* out)
{
    __shared__ Complex z[LONGEST];
    const int i = blockIdx.x, start = starts[i];
    transform(z, size, -1, [&](int t) { return sample(series, length, start + t); });
    EACH(j, bins) out[i * bins + j] = z[first + j];
}

KERNEL add_spectra(
    const Complex* spectra, int bins, const int* which, const Complex* series, int length,
    const int* starts, const Complex* factors, const int* factor_index, int size, Complex* out)
{
    __shared__ Complex z[LONGEST];
    const int i = blockIdx.x, start = starts[i];
    const Complex *whole = spectra + which[i] * bins, *factor = factors + factor_index[i] * size;
    transform(z, size, -1, [&](int t) { return sample(series, length, start + t); });
    EACH(j, bins) out[i * bins + j] = j < size ? whole[j] + z[j] * factor[j] : whole[j];
}

// One band of `join_bands`, written from bin `at` of the results, whose lowest `zeros` it clears.
KERNEL join_band(
    const Complex* series, int length, const int* starts, int size, int first, int kept,
    const float* coordinates, const float* basis, int terms, const float* gain, int zeros, int at,
    int bins, Complex* out)
{
    __shared__ Complex z[LONGEST];
    const int i = blockIdx.x, start = starts[i];
    transform(z, size, -1, [&](int t) { return sample(series, length, start + t); });
    EACH(j, zeros) out[i * bins + j] = Complex{};
    EACH(j, kept) {
        float angle = 0;
        for (int k = 0; k < terms; ++k) angle += coordinates[i * terms + k] * basis[k * kept + j];
        out[i * bins + at + j] = z[first + j] * phasor(angle * TURNS_IN_A_RADIAN) * gain[i];
    }
}

KERNEL waves(
    const float* amplitude, const float* angle, int nodes, const int* below, const float* share,
    int samples, Complex* out)
{
    EACH(j, samples) {
        const int node = blockIdx.x * nodes + below[j];
        auto between = [&](const float* y) { return y[node] + (y[node + 1] - y[node]) * share[j]; };
        const Complex turn = phasor(between(angle) * TURNS_IN_A_RADIAN);
        out[blockIdx.x * samples + j] = turn * between(amplitude);
    }
}

KERNEL correlate(
    const Complex* spectra, const Complex* filters, int bins, const int* filter_index, int size,
    int start, int kept, Complex* out)
{
    __shared__ Complex z[LONGEST];
    const int i = blockIdx.x;
    const Complex *spectrum = spectra + i * bins, *filter = filters + filter_index[i] * bins;
    transform(z, size, 1, [&](int j) { return j < bins ? spectrum[j] * filter[j] : Complex{}; });
    EACH(t, kept) out[i * kept + t] = z[start + t];
}

// A block for MOST_THREADS results.
KERNEL loudest(
    const Complex* outputs, int size, const int* series_index, const int* starts, int results,
    int count, const Complex* half_sample_taps, int taps, float* most)
{
    const int first = blockIdx.x * MOST_THREADS;
    EACH(n, min(MOST_THREADS, results - first)) {
        const int i = first + n;
        const Complex* z = outputs + series_index[i] * size;
        int best = (starts[i] + 1) / 2;
        for (int t = best + 1; t < (starts[i] + count + 1) / 2; ++t)
            if (square(z[t]) > square(z[best])) best = t;
        Complex before{}, after{};
        for (int j = 0; j < taps; ++j) {
            before = before + z[best - taps / 2 + j] * half_sample_taps[j];
            after = after + z[best - taps / 2 + j] * half_sample_taps[taps + j];
        }
        most[i] = fmaxf(square(z[best]), fmaxf(square(before), square(after)));
    }
}

KERNEL band_sums(
    const Complex* spectra, const Complex* filters, int bins, const int* filter_index,
    const int* edges, int bands, const Complex* shifts, int count, Complex* sums)
{
    __shared__ Complex z[LONGEST];
    const int i = blockIdx.x;
    EACH(j, bins) z[j] = spectra[i * bins + j] * filters[filter_index[i] * bins + j];
    __syncthreads();
    EACH(n, count * bands) {
        const int* edge = edges + i * (bands + 1) + n % bands;
        const Complex* shift = shifts + n / bands * bins;
        Complex sum{};
        for (int j = edge[0]; j < edge[1]; ++j) sum = sum + z[j] * shift[j];
        sums[i * count * bands + n] = sum;
    }
}
