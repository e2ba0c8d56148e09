# The update of one row's dual variables, for each loss. At the optimum, a row's duals are its
# targets minus its predictions. `sensitivity` is how far the row's own scores move per unit of its
# duals: its sample weight times its squared norm.
from libc.math cimport expf

# The steps are conservative, so ones that are this many times as long converge sooner.
cdef float OVER_RELAXATION = 1.3
# The exponential of this is still finite in float32.
cdef float MAX_LOGIT = 60
# Keeps a divisor above zero.
cdef float MIN_DIVISOR = 1e-30


cdef inline float compute_squared_error_step(
    float score, float target, float dual, float sensitivity
) noexcept nogil:
    """Return the change in one dual variable under squared error."""
    return (target - score - dual) * (OVER_RELAXATION / (<float>1 + sensitivity))


cdef inline float compute_logistic_step(
    float score, float label, float dual, float sensitivity
) noexcept nogil:
    """Return the softmax step for the second of two classes, whose logit is 2 * `score`."""
    cdef float probability = <float>1 / (<float>1 + expf(min(-<float>2 * score, MAX_LOGIT)))
    cdef float dual_probability = label - dual
    cdef float second_bound = max(probability, dual_probability)
    cdef float first_bound = <float>1 - min(probability, dual_probability)
    cdef float step = (
        (dual_probability - probability) * (second_bound + first_bound)
        / (second_bound + first_bound + <float>2 * sensitivity * second_bound * first_bound)
    )
    return OVER_RELAXATION * step


cdef inline void compute_softmax_step(
    float* scores,
    const float* duals,
    intp_t class_count,
    intp_t label,
    float sensitivity,
    float min_class_change,
) noexcept nogil:
    """Replace a row's `scores` with the changes in its `duals` under log loss. They sum to zero.

    A class has one probability from the scores and one from the duals, and the larger bounds its
    curvature. A class whose score could move by less than `min_class_change` is not updated.
    `scores` is padded to whole vectors, and is followed by as much scratch space.
    """
    cdef intp_t i, v, padded_count = round_up_to_vector(class_count)
    cdef float_vector* vectors = <float_vector*>scores
    cdef float* correction_weights = scores + padded_count
    cdef float_vector probability, dual_probability, curvature_bound, step_size
    cdef float max_score = scores[0], normalizer = 0, correction = 0, total_weight = 0
    for i in range(class_count):
        max_score = max(max_score, scores[i])
    for v in range(padded_count // LANE_COUNT):
        vectors[v] = approximate_exp(vectors[v] - max_score)
    for i in range(class_count):
        normalizer += scores[i]
    normalizer = <float>1 / normalizer
    for v in range(padded_count // LANE_COUNT):
        probability = vectors[v] * normalizer
        dual_probability = make_one_hot(label - v * LANE_COUNT) - (<float_vector*>duals)[v]
        curvature_bound = compute_maximum(probability, dual_probability)
        step_size = mask_by_sign(
            (ZERO_VECTOR + <float>1) / (<float>1 + sensitivity * curvature_bound),
            curvature_bound * sensitivity - min_class_change,
        )
        vectors[v] = (dual_probability - probability) * step_size
        (<float_vector*>correction_weights)[v] = step_size * curvature_bound
    for i in range(class_count):
        correction += scores[i]
        total_weight += correction_weights[i]
    correction /= total_weight + MIN_DIVISOR
    for v in range(padded_count // LANE_COUNT):
        vectors[v] = (
            (vectors[v] - (<float_vector*>correction_weights)[v] * correction) * OVER_RELAXATION
        )
