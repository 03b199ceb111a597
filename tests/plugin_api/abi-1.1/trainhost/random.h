/* Counter-based random numbers, as in JAX: a draw is a pure function of a key and a counter, and
 * there is no generator state. The host derives keys from the seed, the step and the example, so a
 * plugin that draws only from them repeats exactly after a resume, however the step is divided. */
#ifndef TRAINHOST_RANDOM_H
#define TRAINHOST_RANDOM_H

#include <stdint.h>

/* SplitMix64's finaliser. */
static inline uint64_t th_scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ (bits >> 27U)) * UINT64_C(0x94d049bb133111eb);
  return bits ^ (bits >> 31U);
}

/* 64 random bits, which also serve as the key of an independent stream. */
static inline uint64_t th_random(uint64_t key, uint64_t counter) {
  return th_scramble(th_scramble(key) + ((counter + 1) * UINT64_C(0x9e3779b97f4a7c15)));
}

/* Uniform in [0, 1). */
static inline double th_random_unit(uint64_t key, uint64_t counter) {
  return (double)(th_random(key, counter) >> 11U) / 9007199254740992.0;
}

/* Uniform in [0, bound), for a bound above 0 and far below 2^64. */
static inline uint64_t th_random_below(uint64_t key, uint64_t counter, uint64_t bound) {
  return th_random(key, counter) % bound;
}

#endif
