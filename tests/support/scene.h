/* scene.h: setting up and checking the files that a test works on. */
#ifndef SCENE_H
#define SCENE_H

#include "testing.h"

/* Runs a shell command, which must succeed. */
#define assert_shell(...) check_shell(__FILE__, __LINE__, __VA_ARGS__)
void check_shell(const char *file, int line, const char *format, ...) QUERN_PRINTF(3);

/* Root may read and write anything, so between these two a test that is root acts as `nobody`, who
 * is given the current folder. */
void give_up_privilege(void);
void regain_privilege(void);

/* Runs `act` in a child process that is then killed, as by kill -9. */
void run_and_kill(void (*act)(void));

/* Makes the descriptor `standard` a copy of `fd`, which it closes. Returns a copy of what
 * `standard` was, for putting it back the same way. */
int redirect(int standard, int fd);

/* Writes past `bytes` fail, as on a full disk, until this is called with UINT64_MAX. */
void limit_file_size(uint64_t bytes);

#endif
