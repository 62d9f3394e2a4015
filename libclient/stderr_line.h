/* A line on the application's standard error, which must not suffer for it. */
#pragma once

/* Writes "gpureel: " and the text in one piece. It raises no signal, and gives up if the stream is
 * full, or if descriptor 2 has become a private file of the application's. */
void stderr_line_write(const char *text);
