/* Takes the place of the samplers' socket units where there is no systemd, as in a pod. */
#pragma once

#include <stddef.h>

/* Listens at FOLDER/NAME.sock for each name, and forks for each connection. Our user and group may
 * connect. It returns in each child, with the connection and its socket's name in `chosen`. In the
 * parent it returns only a negative errno, which it has logged. */
int listening_fork(const char *folder, char *const *names, size_t count, const char **chosen);
