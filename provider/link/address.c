// SPDX-License-Identifier: MIT
/* Addresses that join ours and the network's */
#include "link/link.h"

/* Gives false unless the first `room` bytes hold a joined address. They need not be aligned. */
bool xfi_link_address_read(struct xfi_link_address *address, const void *from, size_t room)
{
	struct xfi_link_header *header = &address->header;

	memset(address, 0, sizeof(*address));
	if (room < sizeof(*header))
		return false;
	/* The mark alone at first: another provider's address may be shorter than the header. */
	memcpy(&header->mark, from, sizeof(header->mark));
	if (header->mark != XFI_LINK_MARK)
		return false;
	memcpy(header, from, sizeof(*header));
	if (header->length > room - sizeof(*header))
		return false;
	memcpy(address->network, (const char *)from + sizeof(*header), header->length);
	return true;
}

/* Gives the network's address a header that names no local half. */
void xfi_link_address_wrap(struct xfi_link_address *address, uint32_t format, size_t length)
{
	address->header = (struct xfi_link_header){ .mark = XFI_LINK_MARK,
						    .length = length,
						    .format = format };
}

/* Writes as much as `*size` allows, and sets that to the whole size. */
void xfi_link_address_write(const struct xfi_link_address *address, void *to, size_t *size)
{
	size_t whole = sizeof(address->header) + address->header.length;

	if (to)
		memcpy(to, address, xfi_min(*size, whole));
	*size = whole;
}
