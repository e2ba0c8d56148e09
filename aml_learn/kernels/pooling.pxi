# For aml_learn.features.images.pooling. An image's maps have the shape (height, width, n_measures).
# Every sum has a fixed order, which depends on neither the vector width nor the other images.

@cython.final
cdef class PoolingWindows:
    """Pools one axis: cell i is the sum of `weights[i]` times the lines from `offsets[i]` on."""
    cdef const int32_t[::1] offsets
    cdef const float[:, ::1] weights
    cdef intp_t cell_count, line_count

    def __cinit__(self, offsets, weights, intp_t line_count):
        self.offsets, self.weights = offsets, weights
        self.cell_count, self.line_count = len(offsets), line_count
        check_argument(
            len(weights) == self.cell_count > 0 and 0 < weights.shape[1] <= line_count,
            "weights must have a row for each offset, and from 1 to line_count columns",
        )
        check_indices(self.offsets, line_count - weights.shape[1] + 1, "offsets")

    cdef void write_cells(self, float* out, const float* lines, intp_t width) noexcept nogil:
        """Pool `lines`, (line_count, width), into `out`, (cell_count, width)."""
        cdef intp_t i, cell, column, span = self.weights.shape[1]
        cdef const float* weights
        cdef const float* window
        cdef float total
        for cell in range(self.cell_count):
            weights, window = &self.weights[cell, 0], lines + self.offsets[cell] * width
            column = 0
            while column + 4 * LANE_COUNT <= width:
                sum_weighted_lines(out + column, window + column, width, weights, span, 4)
                column += 4 * LANE_COUNT
            while column + LANE_COUNT <= width:
                sum_weighted_lines(out + column, window + column, width, weights, span, 1)
                column += LANE_COUNT
            for column in range(column, width):
                total = 0
                for i in range(span):
                    total += window[i * width + column] * weights[i]
                out[column] = total
            out += width

    def pool_lines(self, const float[:, ::1] lines):
        """Return `lines`, (line_count, width), pooled to the shape (cell_count, width)."""
        check_argument(
            lines.shape[0] == self.line_count and lines.shape[1] > 0,
            "lines must have line_count rows and at least one column",
        )
        result = np.empty((self.cell_count, lines.shape[1]), np.float32)
        cdef float[:, ::1] out = result
        with nogil:
            self.write_cells(&out[0, 0], &lines[0, 0], lines.shape[1])
        return result


cdef inline void sum_weighted_lines(
    float* out,
    const float* lines,
    intp_t width,
    const float* weights,
    intp_t line_count,
    intp_t vector_count,
) noexcept nogil:
    """Write to `out` the weighted sum of the first `vector_count` (1 to 4) vectors of each line."""
    cdef intp_t i, v
    cdef float_vector[4] sums
    for v in range(vector_count):
        sums[v] = ZERO_VECTOR
    for i in range(line_count):
        for v in range(vector_count):
            sums[v] += (<const float_vector*>(lines + i * width))[v] * weights[i]
    for v in range(vector_count):
        (<float_vector*>out)[v] = sums[v]


@cython.final
cdef class GridPooler:
    """Pools one image at a time on `grid`, a vertical and a horizontal PoolingWindows."""
    cdef PoolingWindows vertical, horizontal
    cdef intp_t measure_count
    # One image after vertical pooling.
    cdef float[:, ::1] pooled_rows
    # Shape (n_images, grid_height, grid_width, measure_count), and a view of it.
    cdef object result
    cdef float[:, :, :, ::1] out

    def __cinit__(self, grid, const float[:, :, :, ::1] images, intp_t measure_count):
        self.vertical, self.horizontal = grid
        check_argument(
            self.vertical is not None
            and self.horizontal is not None
            and self.vertical.line_count == images.shape[1]
            and self.horizontal.line_count == images.shape[2],
            "grid must have windows for the height and the width of the images",
        )
        check_argument(measure_count > 0, "the images must have at least one measure")
        cdef intp_t grid_height = self.vertical.cell_count, grid_width = self.horizontal.cell_count
        self.measure_count = measure_count
        self.pooled_rows = allocate_aligned_zeros(grid_height, images.shape[2] * measure_count)
        self.result = np.empty(
            (images.shape[0], grid_height, grid_width, measure_count), np.float32
        )
        self.out = self.result

    cdef void pool_image(self, intp_t image, const float* maps) noexcept nogil:
        """Pool `maps` into `result[image]`."""
        cdef intp_t row
        self.vertical.write_cells(&self.pooled_rows[0, 0], maps, self.pooled_rows.shape[1])
        for row in range(self.vertical.cell_count):
            self.horizontal.write_cells(
                &self.out[image, row, 0, 0], &self.pooled_rows[row, 0], self.measure_count
            )


def pool_maps(const float[:, :, :, ::1] maps, grid):
    """Return `maps` pooled on `grid`, of shape (n_images, grid_height, grid_width, n_measures)."""
    cdef GridPooler pooler = GridPooler(grid, maps, maps.shape[3])
    cdef intp_t image
    with nogil:
        for image in range(maps.shape[0]):
            pooler.pool_image(image, &maps[image, 0, 0, 0])
    return pooler.result
