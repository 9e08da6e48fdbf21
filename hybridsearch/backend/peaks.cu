// One thread for each filter in each cell of each spectrum. See Backend.peaks.
extern "C" __global__ void best_peaks(
    const float2* outputs,  // (spectra, filters, size)
    const float2* halfway,  // (spectra, filters)
    int spectra, int filters, int size, int start, int cells, int cell,
    float* power, float* place)  // (spectra, cells, filters)
{
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= spectra * cells * filters) return;
    const long long row = (long long)(index / filters / cells) * filters + index % filters;
    const float2* z = outputs + row * size + start + index / filters % cells * cell;
    const float2 c = halfway[row];
    float best = 0, where = 0;
    for (int i = 0; i < 2 * cell; ++i) {
        const float2 a = z[i / 2], b = z[i / 2 + 1];
        const float real = i % 2 ? (a.x + b.x) * c.x + (a.y - b.y) * c.y : a.x;
        const float imag = i % 2 ? (a.y + b.y) * c.x + (b.x - a.x) * c.y : a.y;
        if (real * real + imag * imag > best) {
            best = real * real + imag * imag;
            where = i;
        }
    }
    power[index] = best;
    place[index] = where;
}
