// SPDX-License-Identifier: MIT
/* Small services that the objects share: their domain, its memory for peers, and its addresses */
#include <sys/mman.h>

#include "core/objects.h"

struct fi_provider xfi_provider = { .name = XFI_NAME };

/* Memory for peers to reach. Most of it is never touched, and costs nothing. */
void *xfi_map_shared(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	/* Only savings: huge pages would be nearly empty, and a fork would make peers refault. */
	madvise(memory, size, MADV_NOHUGEPAGE);
	madvise(memory, size, MADV_DONTFORK);
	return memory;
}

/* Counts a new object of the domain's. Called without the lock. */
void xfi_domain_hold(struct xfi_domain *domain)
{
	xfi_lock(domain);
	domain->users++;
	xfi_unlock(domain);
}

/* Lets an object close, unless it has users of its own. */
int xfi_domain_leave(struct xfi_domain *domain, size_t users)
{
	if (users)
		return -FI_EBUSY;
	domain->users--;
	return 0;
}

const struct xfi_name *xfi_av_name(const struct xfi_av *av, fi_addr_t address)
{
	return address < av->count && av->names[address].segment ? &av->names[address] : NULL;
}

fi_addr_t xfi_av_find(const struct xfi_av *av, const struct xfi_name *name)
{
	for (size_t i = 0; i < av->count; i++)
		if (av->names[i].segment == name->segment)
			return i;
	return FI_ADDR_NOTAVAIL;
}

/* Why an access did not reach the peer's memory */
int xfi_peer_failure(const struct xfi_peer *peer)
{
	return peer->permit && !xrma_check_permit(peer->permit) ? -FI_EFAULT : peer->error;
}
