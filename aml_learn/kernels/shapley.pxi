# Shapley values of a weighted sum of products. aml_learn.inspection.shapley derives the formula.

def compute_shapley_values(
    RuleEvaluator factors not None,
    const double[:, ::1] feature_values,
    const int32_t[::1] factor_indptr,
    const float[::1] factor_means,
    const float[::1] factor_derivatives,
    const float[:, ::1] weights,
    const float[:, :, ::1] quadratures,
    intp_t projection_count,
):
    """Return an array of shape (n_features + projection_count, n_outputs, n_rows).

    It holds each feature's Shapley value, and then the expected derivative of the score with
    respect to each of the last `projection_count` features.

    Rule r is the product of the `factors` from `factor_indptr[r]` up to `factor_indptr[r + 1]`, and
    each factor tests one feature. `quadratures[n - 1]` holds n pairs of a node and its weight.
    """
    cdef ClauseEvaluator clauses = factors.clauses
    cdef float[:, ::1] clause_block = clauses.allocate_block(feature_values)
    cdef intp_t rule_count = weights.shape[0], output_count = weights.shape[1]
    cdef intp_t row_count = feature_values.shape[1], feature_count = clauses.feature_count
    cdef intp_t rule, factor, max_factor_count = 0
    check_argument(
        factor_indptr.shape[0] == rule_count + 1, "factor_indptr must delimit each row of weights"
    )
    check_argument(
        factor_means.shape[0] == factor_derivatives.shape[0] == factors.rule_count,
        "factor_means and factor_derivatives must have an item for each factor",
    )
    check_argument(
        quadratures.shape[0] == quadratures.shape[1] > 0 and quadratures.shape[2] == 2,
        "quadratures must have the shape (max_nodes, max_nodes, 2)",
    )
    check_argument(
        0 <= projection_count <= feature_count, "projection_count must be from 0 to n_features"
    )
    check_argument(output_count > 0, "weights must have at least one column")
    check_indices(factor_indptr, factors.rule_count + 1, "factor_indptr")
    for rule in range(rule_count):
        max_factor_count = max(max_factor_count, factor_indptr[rule + 1] - factor_indptr[rule])
    for factor in range(factors.rule_count):
        check_argument(
            factors.indptr[factor] < factors.indptr[factor + 1], "each factor must have a clause"
        )

    cdef intp_t result_count = feature_count + projection_count
    result = np.empty((result_count, output_count, row_count), np.float32)
    cdef float[:, :, ::1] out = result
    cdef float[:, ::1] totals = allocate_aligned_zeros(result_count * output_count + 1, BLOCK_SIZE)
    cdef float_vector* sums = <float_vector*>&totals[0, 0]
    cdef intp_t feature_stride = output_count * BLOCK_VECTORS
    # Three arrays with a block for each factor of the current rule.
    cdef float[:, ::1] scratch = allocate_aligned_zeros(3 * max_factor_count + 1, BLOCK_SIZE)
    cdef float_vector* deviations = <float_vector*>&scratch[0, 0]
    cdef float_vector* prefix_products = deviations + max_factor_count * BLOCK_VECTORS
    cdef float_vector* integrals = prefix_products + max_factor_count * BLOCK_VECTORS
    cdef float_vector[MAX_BLOCK_VECTORS] block
    cdef intp_t i, v, first_row, first_factor, factor_count, node, node_count, feature, output
    with nogil:
        for first_row in range(0, row_count, 32):
            clauses.evaluate_block(&clause_block[0, 0], feature_values, first_row)
            for v in range(result_count * feature_stride):
                sums[v] = ZERO_VECTOR
            for rule in range(rule_count):
                first_factor = factor_indptr[rule]
                factor_count = factor_indptr[rule + 1] - first_factor
                for i in range(factor_count):
                    factor = first_factor + i
                    factors.multiply_clauses(block, &clause_block[0, 0], factor)
                    for v in range(BLOCK_VECTORS):
                        deviations[i * BLOCK_VECTORS + v] = block[v] - factor_means[factor]
                        integrals[i * BLOCK_VECTORS + v] = ZERO_VECTOR
                node_count = min((factor_count + 1) // 2, quadratures.shape[0])
                for node in range(node_count):
                    add_quadrature_term(
                        integrals, prefix_products, deviations, &factor_means[first_factor],
                        factor_count, quadratures[node_count - 1, node, 0],
                        quadratures[node_count - 1, node, 1],
                    )
                for i in range(factor_count):
                    factor = first_factor + i
                    feature = clauses.feature[factors.indices[factors.indptr[factor]]]
                    for v in range(BLOCK_VECTORS):
                        block[v] = (
                            integrals[i * BLOCK_VECTORS + v] * deviations[i * BLOCK_VECTORS + v]
                        )
                    add_outer_product(
                        sums + feature * feature_stride, block, &weights[rule, 0], output_count
                    )
                    if feature >= feature_count - projection_count:
                        for v in range(BLOCK_VECTORS):
                            block[v] = integrals[i * BLOCK_VECTORS + v] * factor_derivatives[factor]
                        add_outer_product(
                            sums + (feature + projection_count) * feature_stride, block,
                            &weights[rule, 0], output_count,
                        )
            for i in range(result_count):
                for output in range(output_count):
                    memcpy(
                        &out[i, output, first_row],
                        &totals[i * output_count + output, 0],
                        min(BLOCK_SIZE, row_count - first_row) * sizeof(float),
                    )
    return result


cdef inline void add_quadrature_term(
    float_vector* integrals,
    float_vector* prefix_products,
    const float_vector* deviations,
    const float* means,
    intp_t factor_count,
    float node,
    float node_weight,
) noexcept nogil:
    """Add to each factor's integral `node_weight` times the product of the other factors.

    At `node`, a factor is its mean plus `node` times its deviation. The product of the others is
    that of the factors before it times that of the factors after it.
    """
    cdef intp_t i, v, offset
    cdef float mean
    cdef float_vector[MAX_BLOCK_VECTORS] product
    for v in range(BLOCK_VECTORS):
        product[v] = ZERO_VECTOR + node_weight
    for i in range(factor_count):
        mean, offset = means[i], i * BLOCK_VECTORS
        for v in range(BLOCK_VECTORS):
            prefix_products[offset + v] = product[v]
            product[v] *= deviations[offset + v] * node + mean
    for v in range(BLOCK_VECTORS):
        product[v] = ZERO_VECTOR + <float>1
    for i in range(factor_count - 1, -1, -1):
        mean, offset = means[i], i * BLOCK_VECTORS
        for v in range(BLOCK_VECTORS):
            integrals[offset + v] += prefix_products[offset + v] * product[v]
            product[v] *= deviations[offset + v] * node + mean


cdef inline void add_outer_product(
    float_vector* sums, const float_vector* block, const float* weights, intp_t output_count
) noexcept nogil:
    """Add `block` times each of `weights` to `sums`, which has a block for each output."""
    cdef intp_t v, output
    cdef float weight
    for output in range(output_count):
        weight = weights[output]
        for v in range(BLOCK_VECTORS):
            sums[output * BLOCK_VECTORS + v] += block[v] * weight
