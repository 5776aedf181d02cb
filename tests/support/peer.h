/* SPDX-License-Identifier: MIT */
/*
 * A peer is a forked child that runs functions on request:
 *
 *	struct peer *peer = peer_start();
 *	char *view = PEER_CALL(peer, attach_segment, segment, length);
 *	ck_assert(PEER_CALL(peer, pattern_matches, view, length, 1));
 *
 * A function takes up to six integers or pointers, and returns one or nothing. Pointers mean the
 * peer's memory. An assertion that fails in a peer fails the test. Start peers before mapping the
 * memory under test, or they hold a copy-on-write reference to it.
 */
#ifndef TESTS_PEER_H
#define TESTS_PEER_H

#include <stdbool.h>
#include <sys/types.h>

struct peer {
	pid_t pid;
	int socket;
};

struct peer *peer_start(void);
/* As that user, in the group of the same number */
struct peer *peer_start_as(uid_t uid);
/* Makes it exit without cleaning up, and reaps it. Peers left at the end of a test are killed. */
void peer_exit(struct peer *peer);
/* Sends SIGKILL, and reaps it. */
void peer_kill(struct peer *peer);

#define PEER_CALL(peer, function, ...) \
	PEER_RESULT(PEER_BEGIN(peer, function, __VA_ARGS__), __typeof__(function(__VA_ARGS__)))

/* Waits for the call. A function that returns bool sets only the lowest byte of its register. */
#define PEER_RESULT(peer, type) \
	({ (type)(peer_result(peer) & _Generic((type *)NULL, bool * : 0xffL, default : -1L)); })

/* Starts a call without waiting for it. PEER_RESULT() takes the function's type. */
#define PEER_BEGIN(peer, function, ...)                   \
	((void)(__typeof__(function(__VA_ARGS__)) *)NULL, \
	 peer_send(peer, (void (*)(void))(function),      \
		   (const long[]){ PEER_WORDS(__VA_ARGS__ __VA_OPT__(, ) 0, 0, 0, 0, 0, 0, 0) }))
#define PEER_WORDS(a, b, c, d, e, f, ...) \
	(long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)

struct peer *peer_send(struct peer *peer, void (*function)(void), const long *arguments);
long peer_result(struct peer *peer);
/* Whether peer_result() would return at once */
bool peer_is_done(struct peer *peer);

/* Waits for a child, and fails the test unless it exited with 0. */
void reap_success(pid_t child);

#endif /* TESTS_PEER_H */
