"""The likelihood of GARCH and GJR-GARCH, with its first and second derivatives.

The model and its first variance are those of the arch package. Parameters are a vector:
mu, omega, alpha, gamma, beta, then 1 / degrees of freedom and atanh(skew) of Hansen's skewed t.
"""

import math

import numpy as np

from tailcast.numerics.arrays import Floats
from tailcast.numerics.compiled import kernel, kernel_with

vectorised = kernel_with(fastmath={"reassoc", "contract", "nsz", "arcp"})

MU, OMEGA, ALPHA, GAMMA, BETA, TAIL, SKEW = range(7)
COUNT, _OF_VARIANCE = 7, 5
# Rows of the work array. The first five are the variance's derivatives by the parameters.
_H, _ERROR, _ONE, _SPREAD, _BY_H, _BY_HH, _BY_HE, _BY_H_TAIL, _BY_H_SKEW = range(5, 14)
_Z, _INVERSE, _SIDE, _FIRST, _SECOND, _LATER = range(14, 20)


@kernel
def work_array(rows: int) -> Floats:
    """What `cost_at` fills for `slopes`."""
    work = np.empty((_LATER + 1, rows))
    work[_ONE] = 1
    return work


@kernel
def shape_terms(tail: float, skew: float) -> tuple[float, float, float, float, float, float]:
    """The log density is K - m log(1 + (P z + Q)^2). Gives P and Q left of the mode, P and Q
    right of it, m and K.
    """
    degrees, lean = 1 / tail, math.tanh(skew)
    root = math.sqrt(degrees - 2)
    c = math.exp(math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2)) / root
    c /= math.sqrt(math.pi)
    a = 4 * lean * c * (degrees - 2) / (degrees - 1)
    b = math.sqrt(1 + 3 * lean**2 - a**2)
    left, right = root * (1 - lean), root * (1 + lean)
    return b / left, a / left, b / right, a / right, (degrees + 1) / 2, math.log(b * c)


@kernel
def _shape_table(x: Floats, asymmetric: bool, table: Floats) -> None:
    """Rows: `shape_terms`, their two derivatives, then by tail twice, by both, by skew twice."""
    if not asymmetric:
        table[:] = 0
        table[0, 0] = table[0, 2] = math.sqrt(0.5)
        table[0, 4], table[0, 5] = 1, -math.log(2 * math.pi) / 2
        return
    # Near the normal, the terms' slopes are huge and all but cancel, so the step must shrink too.
    tail, skew, dt, ds = x[TAIL], x[SKEW], min(3e-5, 5e-4 * x[TAIL]), 1e-4
    here = shape_terms(tail, skew)
    up, down = shape_terms(tail + dt, skew), shape_terms(tail - dt, skew)
    right, left = shape_terms(tail, skew + ds), shape_terms(tail, skew - ds)
    both = shape_terms(tail + dt, skew + ds)
    for k in range(6):
        table[0, k] = here[k]
        table[1, k] = (up[k] - down[k]) / (2 * dt)
        table[2, k] = (right[k] - left[k]) / (2 * ds)
        table[3, k] = (up[k] - 2 * here[k] + down[k]) / dt**2
        table[4, k] = (both[k] - up[k] - right[k] + here[k]) / (dt * ds)
        table[5, k] = (right[k] - 2 * here[k] + left[k]) / ds**2


@vectorised
def _sum_of_logs(values: Floats) -> float:
    """One logarithm for every 16 values, whose product cannot overflow within the limits."""
    total, chunks = 0.0, len(values) // 16
    for chunk in range(chunks):
        product = 1.0
        for k in range(16):
            product *= values[np.uint64(16 * chunk + k)]
        total += math.log(product)
    product = 1.0
    for t in range(16 * chunks, len(values)):
        product *= values[t]
    return total + math.log(product)


@vectorised
def cost_at(
    returns: Floats, backcast: float, x: Floats, asymmetric: bool, table: Floats, work: Floats
) -> tuple[float, float]:
    """Minus the log-likelihood, and the sum that m multiplies. It fills `work` for `slopes`."""
    mu, omega, alpha, gamma, beta = x[MU], x[OMEGA], x[ALPHA], x[GAMMA], x[BETA]
    h = omega + (alpha + gamma / 2 + beta) * backcast
    d_mu, d_omega, d_alpha, d_gamma, d_beta = 0.0, 1.0, backcast, backcast / 2, backcast
    for t in range(len(returns)):
        error = returns[t] - mu
        work[_H, t], work[_ERROR, t], work[MU, t], work[OMEGA, t] = h, error, d_mu, d_omega
        work[ALPHA, t], work[GAMMA, t], work[BETA, t] = d_alpha, d_gamma, d_beta
        loss = (error - abs(error)) / 2
        reaction = alpha * error + gamma * loss
        d_mu, d_omega = beta * d_mu - 2 * reaction, beta * d_omega + 1
        d_alpha, d_gamma = beta * d_alpha + error * error, beta * d_gamma + loss * loss
        d_beta = beta * d_beta + h
        h = beta * h + (omega + reaction * error)

    _shape_table(x, asymmetric, table)
    p_left, q_left, p_right, q_right = table[0, 0], table[0, 1], table[0, 2], table[0, 3]
    heavy, squares = 1.0 * asymmetric, 0.0
    variances, errors, inverses = work[_H], work[_ERROR], work[_INVERSE]
    standardised, spreads = work[_Z], work[_SPREAD]
    for t in range(len(returns)):
        inverses[t] = inverse = 1 / math.sqrt(variances[t])
        standardised[t] = z = errors[t] * inverse
        w = p_left * z + q_left
        w = w if w < 0 else p_right * z + q_right
        spreads[t] = 1 + heavy * w * w
        squares += w * w
    spread = _sum_of_logs(spreads) if asymmetric else squares
    return _sum_of_logs(variances) / 2 + table[0, 4] * spread - len(returns) * table[0, 5], spread


@vectorised
def _by_error(table: Floats, heavy: float, work: Floats) -> None:
    """Each period's side of the mode, and the first two derivatives of its cost by P z + Q."""
    p_left, q_left, p_right, q_right = table[0, 0], table[0, 1], table[0, 2], table[0, 3]
    m, standardised, spreads = table[0, 4], work[_Z], work[_SPREAD]
    sides, firsts, seconds = work[_SIDE], work[_FIRST], work[_SECOND]
    for t in range(len(sides)):
        z, damping = standardised[t], 1 / spreads[t]
        left, right = p_left * z + q_left, p_right * z + q_right
        w = left if left < 0 else right
        sides[t] = 0.0 if left < 0 else 1.0
        firsts[t] = 2 * m * w * damping
        seconds[t] = 2 * m * damping * (1 - 2 * heavy * w * w * damping)


@vectorised
def _by_variance(table: Floats, work: Floats) -> tuple[float, float]:
    """Each period's derivatives by its variance and error; and the sums of those by the error."""
    p_left, p_step = table[0, 0], table[0, 2] - table[0, 0]
    standardised, inverses, sides = work[_Z], work[_INVERSE], work[_SIDE]
    firsts, seconds = work[_FIRST], work[_SECOND]
    by_h, by_hh, by_he = work[_BY_H], work[_BY_HH], work[_BY_HE]
    by_e = by_ee = 0.0
    for t in range(len(sides)):
        z, inverse, p = standardised[t], inverses[t], p_left + sides[t] * p_step
        by_z, by_zz, precision = firsts[t] * p, seconds[t] * p * p, inverse * inverse
        by_h[t] = (1 - by_z * z) * precision / 2
        by_hh[t] = (3 * by_z * z + by_zz * z * z - 2) * precision * precision / 4
        by_he[t] = -(by_z + by_zz * z) * precision * inverse / 2
        by_e += by_z * inverse
        by_ee += by_zz * precision
    return by_e, by_ee


@vectorised
def _by_shape(table: Floats, k: int, work: Floats) -> tuple[float, float]:
    """Each period's derivative by its variance and shape parameter k (1 or 2); and the sums of
    those by the parameter, and by it and the error, through P z + Q and m.
    """
    p_left, p_step, m_share = table[0, 0], table[0, 2] - table[0, 0], table[k, 4] / table[0, 4]
    dp_left, dp_step = table[k, 0], table[k, 2] - table[k, 0]
    dq_left, dq_step = table[k, 1], table[k, 3] - table[k, 1]
    standardised, inverses, sides = work[_Z], work[_INVERSE], work[_SIDE]
    firsts, seconds, by_hk = work[_FIRST], work[_SECOND], work[_BY_H_TAIL + k - 1]
    by_k = by_ek = 0.0
    for t in range(len(sides)):
        z, inverse, side = standardised[t], inverses[t], sides[t]
        p, dp = p_left + side * p_step, dp_left + side * dp_step
        dw = dp * z + dq_left + side * dq_step
        by_zk = seconds[t] * dw * p + firsts[t] * (dp + m_share * p)
        by_hk[t] = -z * by_zk * inverse * inverse / 2
        by_k += firsts[t] * dw
        by_ek += by_zk * inverse
    return by_k, by_ek


@vectorised
def _by_two_shapes(table: Floats, j: int, k: int, work: Floats) -> float:
    """The sum of the second derivatives by shape parameters j and k through P z + Q alone."""
    standardised, sides, firsts, seconds = work[_Z], work[_SIDE], work[_FIRST], work[_SECOND]
    pj, qj, rj, sj = table[j, 0], table[j, 1], table[j, 2], table[j, 3]
    pk, qk, rk, sk = table[k, 0], table[k, 1], table[k, 2], table[k, 3]
    row = j + k + 1
    p, q, r, s = table[row, 0], table[row, 1], table[row, 2], table[row, 3]
    total = 0.0
    for t in range(len(sides)):
        z = standardised[t]
        left = seconds[t] * (pj * z + qj) * (pk * z + qk) + firsts[t] * (p * z + q)
        right = seconds[t] * (rj * z + sj) * (rk * z + sk) + firsts[t] * (r * z + s)
        total += right if sides[t] else left
    return total


@vectorised
def _weighted(work: Floats, first: int, second: int) -> tuple[float, float, float, float, float]:
    """The sum of each of the variance's derivatives, times two rows."""
    a = b = c = d = e = 0.0
    for t in range(work.shape[1]):
        weight = work[first, t] * work[second, t]
        a += weight * work[MU, t]
        b += weight * work[OMEGA, t]
        c += weight * work[ALPHA, t]
        d += weight * work[GAMMA, t]
        e += weight * work[BETA, t]
    return a, b, c, d, e


@vectorised
def _add_curvature_of_variance(x: Floats, work: Floats, hessian: Floats) -> None:
    """The terms in the variance's second derivatives, summed backward in one pass."""
    beta, later, errors, by_h = x[BETA], work[_LATER], work[_ERROR], work[_BY_H]
    carried = 0.0
    for t in range(len(later) - 1, -1, -1):
        later[np.uint64(t)] = carried
        carried = beta * carried + by_h[np.uint64(t)]
    total = on_losses = by_errors = by_losses = 0.0
    for t in range(len(later)):
        if_loss = later[t] if errors[t] < 0 else 0.0
        total += later[t]
        on_losses += if_loss
        by_errors += later[t] * errors[t]
        by_losses += if_loss * errors[t]
    hessian[MU, MU] += 2 * (x[ALPHA] * total + x[GAMMA] * on_losses)
    hessian[ALPHA, MU] -= 2 * by_errors
    hessian[GAMMA, MU] -= 2 * by_losses
    with_beta = _weighted(work, _LATER, _ONE)
    for i in range(_OF_VARIANCE):
        hessian[BETA, i] += with_beta[i]
    hessian[BETA, BETA] += with_beta[BETA]


@kernel
def slopes(
    x: Floats,
    asymmetric: bool,
    spread: float,
    table: Floats,
    work: Floats,
    gradient: Floats,
    hessian: Floats,
) -> None:
    """The gradient, and the Hessian's lower triangle, where `cost_at` was last called."""
    _by_error(table, 1.0 * asymmetric, work)
    by_e, by_ee = _by_variance(table, work)
    by_h, by_he = _weighted(work, _BY_H, _ONE), _weighted(work, _BY_HE, _ONE)
    for i in range(_OF_VARIANCE):
        gradient[i], by_hh = by_h[i], _weighted(work, _BY_HH, i)
        for j in range(i + 1):
            hessian[i, j] = by_hh[j]
        hessian[i, MU] -= by_he[i]
    gradient[MU] -= by_e
    hessian[MU, MU] += by_ee - by_he[MU]
    _add_curvature_of_variance(x, work, hessian)
    if not asymmetric:
        return
    n, m = work.shape[1], table[0, 4]
    by_tail, by_skew = _by_shape(table, 1, work), _by_shape(table, 2, work)
    by_shape = by_tail, by_skew
    for k in range(1, 3):
        row, (by_k, by_ek) = BETA + k, by_shape[k - 1]
        gradient[row] = by_k + table[k, 4] * spread - n * table[k, 5]
        by_hk = _weighted(work, _BY_H_TAIL + k - 1, _ONE)
        for i in range(_OF_VARIANCE):
            hessian[row, i] = by_hk[i]
        hessian[row, MU] -= by_ek
        for j in range(1, k + 1):
            through_m = (table[j, 4] * by_k + table[k, 4] * by_shape[j - 1][0]) / m
            constants = table[j + k + 1, 4] * spread - n * table[j + k + 1, 5]
            hessian[row, BETA + j] = _by_two_shapes(table, j, k, work) + through_m + constants
