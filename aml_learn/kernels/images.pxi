# Edge maps and filter responses, for aml_learn.features.images. Each image's maps are pooled as
# soon as they are made. `pixels` has the shape (n_images, height, width, n_channels).
from libc.math cimport fabsf, sqrt

cdef enum:
    EDGE_DIRECTION_COUNT = 8
    # Filters are applied to this many adjacent pixels at a time. As the step of a range it is
    # written as 4.
    PIXEL_GROUP_SIZE = 4
    # And this many vectors of filters at a time, so that all their sums stay in registers.
    FILTER_GROUP_VECTORS = 2


def pool_edge_maps(const float[:, :, :, ::1] pixels, fine_grid, coarse_grid):
    """Return for each grid the pooled edge strength in 8 directions, then the colors."""
    cdef intp_t height = pixels.shape[1], width = pixels.shape[2], channel_count = pixels.shape[3]
    cdef intp_t measure_count = EDGE_DIRECTION_COUNT + channel_count
    cdef intp_t stride = round_up_to_vector(measure_count)
    cdef GridPooler fine = GridPooler(fine_grid, pixels, stride)
    cdef GridPooler coarse = GridPooler(coarse_grid, pixels, stride)
    check_argument(channel_count > 0, "pixels must have at least one channel")
    cdef float[:, ::1] maps = allocate_aligned_zeros(height, width * stride)
    cdef float[:, ::1] gray = allocate_aligned_zeros(height, width)
    cdef float[:, ::1] edge_lines = allocate_aligned_zeros(EDGE_DIRECTION_COUNT + 2, width + 2)
    cdef intp_t image, y, x, direction
    with nogil:
        for image in range(pixels.shape[0]):
            for y in range(height):
                for x in range(width):
                    gray[y, x] = write_colors(
                        &maps[y, x * stride + EDGE_DIRECTION_COUNT], &pixels[image, y, x, 0],
                        channel_count,
                    )
            for y in range(height):
                write_edge_strengths(
                    edge_lines, &gray[max(y - 1, 0), 0], &gray[y, 0],
                    &gray[min(y + 1, height - 1), 0],
                )
                for x in range(width):
                    for direction in range(EDGE_DIRECTION_COUNT):
                        maps[y, x * stride + direction] = edge_lines[direction, x]
            fine.pool_image(image, &maps[0, 0])
            coarse.pool_image(image, &maps[0, 0])
    return fine.result[..., :measure_count], coarse.result[..., :measure_count]


cdef inline float write_colors(float* out, const float* pixel, intp_t channel_count) noexcept nogil:
    """Write the color measures of `pixel` to `out`, and return its brightness.

    RGB becomes brightness and two opponent colors. Other numbers of channels are copied.
    """
    cdef intp_t channel
    cdef float total = 0
    for channel in range(channel_count):
        total += pixel[channel]
    cdef float brightness = total / <float>channel_count
    out[0] = brightness
    if channel_count == 3:
        out[1] = pixel[0] - pixel[1]
        out[2] = pixel[0] + pixel[1] - (pixel[2] + pixel[2])
    elif channel_count > 1:
        memcpy(out, pixel, channel_count * sizeof(float))
    return brightness


cdef inline void write_edge_strengths(
    float[:, ::1] out, const float* above, const float* line, const float* below
) noexcept nogil:
    """Split the Sobel gradient at each pixel of `line` between the nearest axis and diagonal.

    `out` has a row for each direction, two rows of scratch space, and two spare columns.
    """
    cdef intp_t x, quadrant, width = out.shape[1] - 2
    cdef float* difference = &out[<intp_t>EDGE_DIRECTION_COUNT, 0]
    cdef float* blurred = &out[EDGE_DIRECTION_COUNT + 1, 0]
    cdef float* axis
    cdef float* diagonal
    cdef float down, right, component, next_component, smaller, sign
    for x in range(width):
        difference[x + 1], blurred[x + 1] = (
            below[x] - above[x], blur_pixel(above[x], line[x], below[x])
        )
    difference[0], difference[width + 1] = difference[1], difference[width]
    blurred[0], blurred[width + 1] = blurred[1], blurred[width]
    for quadrant in range(4):
        axis, diagonal = &out[2 * quadrant, 0], &out[2 * quadrant + 1, 0]
        sign = 1 if quadrant < 2 else -1
        for x in range(width):
            down = sign * blur_pixel(difference[x], difference[x + 1], difference[x + 2])
            right = sign * (blurred[x + 2] - blurred[x])
            component = down if quadrant & 1 else right
            next_component = -right if quadrant & 1 else down
            smaller = component if component < next_component else next_component
            axis[x] = clip_negative(component - fabsf(next_component))
            diagonal[x] = clip_negative(smaller) * <float>sqrt(2)


cdef inline float blur_pixel(float before, float center, float after) noexcept nogil:
    """Return the mean of three adjacent values with the weights 1, 2 and 1."""
    return (before + (center + center) + after) * <float>0.25


cdef inline float clip_negative(float value) noexcept nogil:
    """Return `value` if it is positive, and otherwise 0."""
    return value if value > 0 else <float>0


def pool_filter_responses(
    const float[:, :, :, ::1] pixels,
    const float[:, :, :, ::1] filters,
    double noise_variance,
    float threshold,
    grid,
):
    """Return the pooled excess over `threshold` of each filter's response, then of each negation.

    `filters` has the shape (size, size, n_channels, n_filters). A response is divided by the square
    root of its patch's variance plus `noise_variance`. Beyond the image, its border repeats.
    """
    cdef intp_t height = pixels.shape[1], width = pixels.shape[2], channel_count = pixels.shape[3]
    cdef intp_t size = filters.shape[0], filter_count = filters.shape[3]
    check_argument(
        filters.shape[1] == size > 0 and filters.shape[2] == channel_count > 0,
        "filters must be square, with the channels of pixels",
    )
    check_argument(
        filter_count > 0 and filter_count % BLOCK_SIZE == 0, "n_filters must be a multiple of 32"
    )
    check_argument(noise_variance > 0, "noise_variance must be positive")
    cdef intp_t measure_count = 2 * filter_count
    cdef GridPooler pooler = GridPooler(grid, pixels, measure_count)

    # The last group of pixels in a line may reach this far past its end.
    cdef intp_t overrun = PIXEL_GROUP_SIZE - 1
    cdef intp_t line_stride = (width + size - 1 + overrun) * channel_count
    cdef float[:, ::1] padded = allocate_aligned_zeros(height + size - 1, line_stride)
    cdef float[:, ::1] maps = allocate_aligned_zeros(1, (height * width + overrun) * measure_count)
    cdef float[::1] patch_scales = np.zeros(width + overrun, np.float32)
    cdef double[:, ::1] scratch = np.empty((4, line_stride))
    cdef const float* source_line
    cdef intp_t image, y, x, source_x, channel, group, first_filter
    with nogil:
        for image in range(pixels.shape[0]):
            for y in range(padded.shape[0]):
                source_line = &pixels[image, min(max(y - size // 2, 0), height - 1), 0, 0]
                for x in range(width + size - 1):
                    source_x = min(max(x - size // 2, 0), width - 1)
                    for channel in range(channel_count):
                        padded[y, x * channel_count + channel] = (
                            source_line[source_x * channel_count + channel]
                        )
            for y in range(height):
                write_patch_scales(
                    &patch_scales[0], scratch, &padded[y, 0], width, size, channel_count,
                    noise_variance,
                )
                for x in range(0, width, 4):
                    for group in range(filter_count // (FILTER_GROUP_VECTORS * LANE_COUNT)):
                        first_filter = FILTER_GROUP_VECTORS * LANE_COUNT * group
                        write_filter_responses(
                            &maps[0, (y * width + x) * measure_count + first_filter],
                            &padded[y, x * channel_count], &filters[0, 0, 0, first_filter],
                            &patch_scales[x], threshold, line_stride, size, channel_count,
                            filter_count,
                        )
            pooler.pool_image(image, &maps[0, 0])
    return pooler.result


cdef inline void write_patch_scales(
    float* out,
    double[:, ::1] scratch,
    const float* top_line,
    intp_t width,
    intp_t size,
    intp_t channel_count,
    double noise_variance,
) noexcept nogil:
    """Write 1 / sqrt(variance + `noise_variance`) for the patch at each pixel of one line.

    Variances are computed in doubles, since pixels can lie far from 0.
    """
    cdef intp_t x, offset, line_stride = scratch.shape[1]
    cdef double* column_sums = &scratch[0, 0]
    cdef double* column_squares = &scratch[1, 0]
    cdef double* patch_sums = &scratch[2, 0]
    cdef double* patch_squares = &scratch[3, 0]
    cdef double value, mean, variance, inverse_count = 1.0 / (size * size * channel_count)
    memset(&scratch[0, 0], 0, scratch.shape[0] * line_stride * sizeof(double))
    for offset in range(size):
        for x in range(line_stride):
            value = top_line[offset * line_stride + x]
            column_sums[x] += value
            column_squares[x] += value * value
    for offset in range(size * channel_count):
        for x in range((width - 1) * channel_count + 1):
            patch_sums[x] += column_sums[x + offset]
            patch_squares[x] += column_squares[x + offset]
    for x in range(width):
        mean = patch_sums[x * channel_count] * inverse_count
        variance = patch_squares[x * channel_count] * inverse_count - mean * mean
        out[x] = 1 / sqrt(max(variance, 0.0) + noise_variance)


cdef inline void write_filter_responses(
    float* out,
    const float* top_left,
    const float* filters,
    const float* patch_scales,
    float threshold,
    intp_t line_stride,
    intp_t size,
    intp_t channel_count,
    intp_t filter_count,
) noexcept nogil:
    """Write a filter group's rectified responses, and their negations', at a group of pixels."""
    cdef intp_t v, y, offset, pixel
    cdef float_vector[PIXEL_GROUP_SIZE][FILTER_GROUP_VECTORS] sums
    cdef float_vector response, ones = ZERO_VECTOR + <float>1
    for pixel in range(PIXEL_GROUP_SIZE):
        for v in range(FILTER_GROUP_VECTORS):
            sums[pixel][v] = ZERO_VECTOR
    for y in range(size):
        for offset in range(size * channel_count):
            for pixel in range(PIXEL_GROUP_SIZE):
                for v in range(FILTER_GROUP_VECTORS):
                    sums[pixel][v] += (
                        (<const float_vector*>filters)[v]
                        * top_left[y * line_stride + pixel * channel_count + offset]
                    )
            filters += filter_count
    for pixel in range(PIXEL_GROUP_SIZE):
        for v in range(FILTER_GROUP_VECTORS):
            response = sums[pixel][v] * patch_scales[pixel]
            (<float_vector*>out)[v] = mask_by_sign(response - threshold, ones)
            (<float_vector*>(out + filter_count))[v] = mask_by_sign(-response - threshold, ones)
        out += 2 * filter_count
