/* Puts ranges in the order of their ends, so that no figure depends on how processes and threads
 * took turns in the reel. */
#pragma once

#include "ctl/reel/run.h"

/* Equal ends keep their order, and so a range stays before its parent. Gives 0 or -ENOMEM. */
int ranges_order_by_end(range_array *ranges);
