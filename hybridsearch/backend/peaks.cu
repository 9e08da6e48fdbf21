// One thread per cell of each block: the best peak over all filters. See Backend.scan.
extern "C" __global__ void best_peaks(
    const float2* outputs,  // (blocks, filters, size)
    const float* threshold, const float* gain, const float* bonus, const float2* halfway,
    float halfway_share, int blocks, int filters, int size, int start, int cells, int cell,
    float* score, int* winner, int* place)  // (blocks, cells)
{
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= blocks * cells) return;
    for (int k = 0; k < filters; ++k) {
        const long long row = (long long)(index / cells) * filters + k;
        const float2* z = outputs + row * size + start + index % cells * cell;
        const float2 c = halfway[k];
        for (int i = 0; i < cell; ++i) {
            const float2 a = z[i];
            if (a.x * a.x + a.y * a.y <= halfway_share * threshold[k]) continue;
            const float2 b = z[i + 1];
            for (int half = 0; half < 2; ++half) {
                const float real = half ? (a.x + b.x) * c.x + (a.y - b.y) * c.y : a.x;
                const float imag = half ? (a.y + b.y) * c.x + (b.x - a.x) * c.y : a.y;
                const float power = real * real + imag * imag;
                const float merit = gain[k] * power + bonus[k];
                if (power > threshold[k] && merit > score[index]) {
                    score[index] = merit;
                    winner[index] = k;
                    place[index] = 2 * i + half;
                }
            }
        }
    }
}
