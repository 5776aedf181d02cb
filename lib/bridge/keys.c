// SPDX-License-Identifier: MIT
/* The key that serves both routes. */
#include <endian.h>

#include "../md/packed_key.h"
#include "bridge.h"

/* "XRF1" */
#define WIRE_MAGIC 0x31465258U

/* Little-endian, since it travels between nodes. */
struct wire_key {
	uint32_t magic;
	uint32_t flags; /* XRMA_KEY_* */
	uint64_t node_id; /* 0 if the owner has no memory domain */
	uint64_t segment; /* likewise */
	uint64_t address;
	uint64_t length;
	uint64_t rma_address;
	uint64_t rma_key;
};

_Static_assert(sizeof(struct wire_key) == XRMA_FABRIC_KEY_SIZE, "the format is released");

int xrma_fabric_pack(const struct xrma_fabric_mr *mr, void *packed, size_t size)
{
	struct packed_key local = { 0 };
	struct wire_key wire;
	int error;

	if (!mr || !packed || size < sizeof(wire))
		return -EINVAL;
	error = mr->mem ? xrma_key_pack(mr->mem, &local, sizeof(local)) : 0;
	if (error)
		return error;
	wire = (struct wire_key){
		.magic = htole32(WIRE_MAGIC),
		.flags = htole32(mr->flags & XRMA_MEM_READ_ONLY ? 0 : XRMA_KEY_WRITABLE),
		.node_id = htole64(mr->fabric->node_id),
		.segment = htole64(local.segment),
		.address = htole64(mr->address),
		.length = htole64(mr->length),
		.rma_address = htole64(mr_rma_address(mr)),
		.rma_key = htole64(mr->rma_key),
	};
	memcpy(packed, &wire, sizeof(wire));
	return 0;
}

static int unpack_local(struct xrma_md *md, uint64_t segment, struct xrma_fabric_key *key)
{
	struct packed_key local = { (int64_t)segment, key->address, key->length };
	int error = xrma_key_unpack(md, &local, sizeof(local), &key->local);

	if (!error) {
		key->route = XRMA_ROUTE_POINTER;
		key->flags &= key->local.flags;
	} else if (error == -EACCES) {
		/* Another user's process, which the provider may still reach */
		key->route = XRMA_ROUTE_FABRIC;
		error = 0;
	}
	return error;
}

int xrma_fabric_unpack(struct xrma_fabric *fabric, const void *packed, size_t size,
		       struct xrma_fabric_key *key)
{
	struct wire_key wire;

	if (!fabric || !key)
		return -EINVAL;
	key->route = XRMA_ROUTE_NONE;
	if (!packed || size < sizeof(wire))
		return -EBADMSG;
	memcpy(&wire, packed, sizeof(wire));
	*key = (struct xrma_fabric_key){
		.address = le64toh(wire.address),
		.length = le64toh(wire.length),
		.flags = le32toh(wire.flags),
		.rma_address = le64toh(wire.rma_address),
		.rma_key = le64toh(wire.rma_key),
	};
	if (le32toh(wire.magic) != WIRE_MAGIC || (key->flags & ~(uint64_t)XRMA_KEY_WRITABLE) ||
	    key->length > UINT64_MAX - key->address || key->length > UINT64_MAX - key->rma_address)
		return -EBADMSG;

	if (fabric->md && le64toh(wire.node_id) == fabric->node_id)
		return unpack_local(fabric->md, le64toh(wire.segment), key);
	key->route = XRMA_ROUTE_FABRIC;
	return 0;
}

int xrma_fabric_resolve(const struct xrma_fabric_key *key, uint64_t address, size_t length,
			struct xrma_target *target)
{
	void *pointer = NULL;
	int error = 0;

	if (!key || key->route == XRMA_ROUTE_NONE || !target)
		return -EINVAL;
	if (key->route == XRMA_ROUTE_POINTER)
		error = xrma_key_pointer(&key->local, address, length, &pointer);
	else if (!key_covers(key->address, key->length, address, length))
		error = -ERANGE;
	if (error)
		return error;
	target->pointer = pointer;
	target->rma_address = key->rma_address + (address - key->address);
	target->rma_key = key->rma_key;
	return 0;
}

int xrma_fabric_release(struct xrma_fabric_key *key)
{
	if (!key || key->route == XRMA_ROUTE_NONE)
		return -EINVAL;
	if (key->route == XRMA_ROUTE_POINTER)
		xrma_key_release(&key->local);
	key->route = XRMA_ROUTE_NONE;
	return 0;
}
