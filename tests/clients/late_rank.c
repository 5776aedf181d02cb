// SPDX-License-Identifier: MIT
/* Preloaded, it holds MVAPICH's rank 1 up in MPI_Finalize(), so that it loses UCX's race. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *ucp_disconnect_nb(void *endpoint);

void *ucp_disconnect_nb(void *endpoint)
{
	void *(*disconnect)(void *endpoint) = dlsym(RTLD_NEXT, "ucp_disconnect_nb");
	const char *rank = getenv("PMI_RANK");
	static bool waited;

	if (!waited && rank && !strcmp(rank, "1")) {
		waited = true;
		puts("rank 1 is late");
		sleep(2);
	}
	return disconnect(endpoint);
}
