/* How far a sound GPU's power, energy counter and power limit may lie apart. Reports and the
 * Prometheus endpoint go by the same figures. */
#pragma once

/* In multiples of the power limit: what a card can hold, what it reaches for a moment, and what
 * even a card with a lowered limit never draws. */
#define LIMIT_HELD 1.3
#define LIMIT_BRIEF 2
#define LIMIT_NEVER 4

/* No GPU has a higher limit. */
#define LIMIT_UNKNOWN_WATTS 2000

/* Sound sensors differ by up to this share under a periodic load. */
#define SENSORS_AGREE_SHARE 0.03

/* Power and the counter are compared over at least this long, where the recording allows. */
#define COMPARED_NS (5 * NS_PER_S)

/* A reading's time is not exactly that of the read, least of all on a busy host. */
#define READ_JITTER_S 0.03
