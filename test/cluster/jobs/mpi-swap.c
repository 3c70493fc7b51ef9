// Two ranks swap 128 KiB, and each checks what it got.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static char sent[128 << 10], received[sizeof sent], expected[sizeof sent];

int main(int argc, char **argv) {
	int rank;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	int peer = 1 - rank;
	memset(sent, 'a' + rank, sizeof sent);
	memset(expected, 'a' + peer, sizeof expected);
	MPI_Sendrecv(sent, sizeof sent, MPI_BYTE, peer, 0, received, sizeof received, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	int wrong = memcmp(received, expected, sizeof expected) != 0;
	printf("rank %d has %s data\n", rank, wrong ? "the wrong" : "its peer's");
	fflush(stdout);
	MPI_Finalize();
	return wrong;
}
