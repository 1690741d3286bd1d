/* Derives the matrices from the points at which polynomials are evaluated. */
#include "schedule/toom_cook.h"

#include <math.h>

/* Short binary fractions, so that A and B are exact. Five eighths and three halves keep the powers
 * near 1, which rounds far less than 1 and 2 do. */
static const double finite_points[LOOM_MAX_POINTS + 1][LOOM_MAX_POINTS - 1] = {
    [4] = {0, 1, -1}, [5] = {0, 1, -1, 2}, [6] = {0, 0.625, -0.625, 1.5, -1.5}};

/* The coefficients of the product of (x - p) over the finite points p, less the one left out. */
static void expand_roots(int points, int left_out, double *coefficients) {
  coefficients[0] = 1;
  for (int root = 0; root < points - 1; root++)
    for (int power = points - 1; root != left_out && power >= 0; power--)
      coefficients[power] = (power > 0 ? coefficients[power - 1] : 0) -
                            finite_points[points][root] * coefficients[power];
}

loom_toom_cook loom_toom_cook_for(int points, int taps) {
  loom_toom_cook made = {0};
  int infinity = points - 1;
  for (int i = 0; i < infinity; i++) {
    double point = finite_points[points][i];
    double scale = 0;
    expand_roots(points, i, made.data[i]);
    for (int power = 0; power < points; power++)
      scale += made.data[i][power] * pow(point, power);
    for (int tap = 0; tap < taps; tap++)
      made.filter[i][tap] = pow(point, tap) / scale;
    for (int result = 0; result <= points - taps; result++)
      made.results[result][i] = pow(point, result);
  }
  expand_roots(points, infinity, made.data[infinity]);
  made.filter[infinity][taps - 1] = 1;
  made.results[points - taps][infinity] = 1;
  return made;
}
