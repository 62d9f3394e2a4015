/* Where power and the energy counter differ, nothing tells which is right. One gives the figure,
 * and the error reaches the other. */
#pragma once

#include "ctl/energy/audit.h"

/* Scales `booked` toward the counter, unless the counter leads and so gave it, and sets the
 * segments' doubts. `*unchecked_share` is the error bound of time that was not compared; it is
 * renewed from the audit, if that compared any. */
void dispute_settle(segment_array *booked, const struct audit *audit, bool counter_leads,
                    double *unchecked_share);
