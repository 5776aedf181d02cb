/* SPDX-License-Identifier: MIT */
/* What a launcher gives a runtime: ranks that can exchange a few bytes. Here, over TCP. */
#ifndef JOB_H
#define JOB_H

#include <netdb.h>
#include <stddef.h>

#define JOB_MAX_RANKS 64

struct job {
	int rank, size;
	int sockets[JOB_MAX_RANKS]; /* rank 0 has one to each other rank; they have [0] */
	char host[NI_MAXHOST]; /* the address by which the others reach this rank */
	void (*progress)(void); /* if set, is called while waiting */
};

/* Rank 0 listens at host:port. All three end the process if they fail. */
void job_join(struct job *job, const char *host, const char *port);
/* `all` has `size` bytes for each rank. Each fills in its own, and gets the rest. */
void job_exchange(struct job *job, void *all, size_t size);
void job_barrier(struct job *job);

#endif /* JOB_H */
