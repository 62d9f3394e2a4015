/* A run's share of the inventory's gaps and events. */
#pragma once

#include "daemon/sessions/tracks.h"

/* Writes those that have changed, or gone on, since the tracks were last written. */
void tracks_write_notices(const struct tracks *tracks, const struct track_frame *frame);
