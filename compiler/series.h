// Polynomials of float32 accuracy that the back ends share, lowest power first.

#ifndef KILN_COMPILER_SERIES_H_
#define KILN_COMPILER_SERIES_H_

namespace kiln::series {

// erf(x) / x - 1 in powers of x^2, for |x| <= 1.
inline constexpr double kErfNearZero[] = {0.128379166,   -0.37612626,  0.112835787,
                                          -0.0268533472, 0.0051871622, -0.000799785194,
                                          7.80689079e-05};
// ln erfc(1 + t) on [0, 3], weighted for 1 - erfc.
inline constexpr double kErfLogTail[] = {-1.84960556,   -2.63896298,   -0.843166709,
                                         -0.0412990078, 0.00954425335, -0.00157402549,
                                         0.000122097146};
// (1 + 2a) e^(a^2) erfc(a) in powers of a / (a + 4) - 1/2, for a up to 10.5.
inline constexpr double kErfScaledTail[] = {1.23299515,  -0.279242039, 0.0615093075, 0.544731438,
                                            -1.61588633, 3.00287652,   -4.26198483,  4.6575346,
                                            -4.11153269, 3.51319766,   0.853618443};
// (sin r / r - 1) / r^2 in powers of r^2, for |r| <= pi/4.
inline constexpr double kSine[] = {-0.166666552, 0.00833219104, -0.000195186047};
// (cos r - 1) / r^2 likewise.
inline constexpr double kCosine[] = {-0.5, 0.0416666456, -0.00138873095, 2.44323837e-05};
// (atan t / t - 1) / t^2 in powers of t^2, for |t| <= 1.
inline constexpr double kArctangent[] = {-0.333331525,  0.199937671,  -0.14211002,   0.106657676,
                                         -0.0755165219, 0.0432045646, -0.0163630415, 0.0029193724};

}  // namespace kiln::series

#endif  // KILN_COMPILER_SERIES_H_
