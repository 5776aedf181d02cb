// SPDX-License-Identifier: MIT
/* Ordinary pages that a driver has put into the owner's address space */
#include <linux/if_packet.h>
#include <sys/socket.h>

#include "helpers/helpers.h"

#define LENGTH (32 * PAGE)

/* A ring that is bound to no protocol, so that no packet ever lands in it */
static char *map_packet_ring(void)
{
	struct tpacket_req ring = {
		.tp_block_size = 4 * PAGE,
		.tp_block_nr = LENGTH / (4 * PAGE),
		.tp_frame_size = PAGE,
		.tp_frame_nr = LENGTH / PAGE,
	};
	int fd;

	ASSERT_SYS(fd = socket(AF_PACKET, SOCK_RAW, 0));
	ASSERT_SYS(setsockopt(fd, SOL_PACKET, PACKET_RX_RING, &ring, sizeof(ring)));
	return map_file(fd, LENGTH, READ_WRITE, MAP_SHARED);
}

TEST(a_packet_ring_is_shared_until_it_is_unmapped, .tags = "packet")
{
	struct peer *peer = peer_start();
	struct share share = share_with(peer, map_packet_ring(), LENGTH);

	ASSERT_COHERENT(&share, 1);
	ASSERT_OK(xrma_unpin(pin(share.memory, LENGTH)));
	ASSERT_SYS(munmap(share.memory, LENGTH));
	ck_assert_int_eq(PEER_CALL(peer, try_load, share.view), SIGBUS);
}

TEST(a_first_small_copy_reaches_a_packet_ring, .tags = "packet")
{
	char *ring = map_packet_ring();

	ASSERT_OK(copy_pattern_to(get_permit(make_range(ring, LENGTH, 0600), XRMA_GET_WRITE), 0,
				  PAGE, 1));
	ck_assert(pattern_matches(ring, PAGE, 1));
}
