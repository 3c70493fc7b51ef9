// nccl-send receive|send FILE [MIB] moves one message over the first adapter that NCCL finds, from that much registered memory.
// The receiver leaves its address in FILE. NCCL's collectives need a GPU, and its
// InfiniBand transport does not, so this calls the transport as NCCL's core would.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The start of ncclNet_v12_t.
struct transport {
	const char *name;
	int (*init)(void **context, uint64_t communicator, void *config, void *logger, void *profiler);
	int (*devices)(int *count);
	int (*properties)(int device, void *properties);
	int (*listen)(void *context, int device, void *address, void **listener);
	int (*connect)(void *context, int device, void *address, void **connection, void **offload);
	int (*accept)(void *listener, void **connection, void **offload);
	int (*registerMemory)(void *connection, void *data, size_t size, int type, void **region);
	void *registerDMABuffer, *deregisterMemory;
	int (*send)(void *connection, void *data, size_t size, int tag, void *region, void *profile, void **request);
	int (*receive)(void *connection, int count, void **data, size_t *sizes, int *tags, void **regions, void **profiles, void **request);
	void *flush;
	int (*test)(void *request, int *done, int *sizes);
};

enum { hostMemory = 1, messageSize = 256 << 10 };

#define MUST(call) \
	do { \
		if (call) { \
			printf("failed: %s\n", #call); \
			_exit(1); \
		} \
	} while (0)

// The transport never blocks, so each step is repeated until it has a result.
#define UNTIL(result, call) \
	for (; !(result); usleep(10000)) MUST(call)

int main(int argc, char **argv) {
	setvbuf(stdout, NULL, _IOLBF, 0);
	MUST(argc < 3);
	int sends = strcmp(argv[1], "send") == 0;
	struct link_map *library;
	MUST(!(library = dlopen("libnccl.so.2", RTLD_LAZY)));
	const struct transport *net = (void *)(library->l_addr + TRANSPORT_OFFSET);

	void *context, *listener, *connection = NULL, *offload = NULL, *region, *profile = NULL, *request = NULL;
	int config[32] = {-1}, count, tag = 0, done = 0, got; // -1 is no traffic class
	MUST(net->init(&context, 1, config, NULL, NULL));
	MUST(net->devices(&count));
	printf("the transport %s has %d adapters\n", net->name, count);
	MUST(count == 0);

	char address[128] = {0};
	FILE *file;
	if (sends) {
		while (!(file = fopen(argv[2], "r")) || fread(address, sizeof address, 1, file) != 1) {
			MUST(file && fclose(file));
			sleep(1);
		}
		UNTIL(connection, net->connect(context, 0, address, &connection, &offload));
	} else {
		MUST(net->listen(context, 0, address, &listener));
		MUST(!(file = fopen(argv[2], "w")) || fwrite(address, sizeof address, 1, file) != 1 || fclose(file));
		UNTIL(connection, net->accept(listener, &connection, &offload));
	}

	size_t size = messageSize, registered = argc > 3 ? (size_t)atoi(argv[3]) << 20 : size;
	unsigned char *data = valloc(registered);
	for (size_t i = 0; i < size; i++) data[i] = sends ? i % 251 : 0;
	MUST(net->registerMemory(connection, data, registered, hostMemory, &region));
	printf("registered %zu MiB\n", registered >> 20);
	UNTIL(request, sends ? net->send(connection, data, size, tag, region, profile, &request)
	                     : net->receive(connection, 1, (void **)&data, &size, &tag, &region, &profile, &request));
	UNTIL(done, net->test(request, &done, &got));
	for (size_t i = 0; i < size; i++) MUST(data[i] != i % 251);
	printf("moved %zu bytes\n", size);

	// The receiver's queue pair must stay until the sender has its acknowledgement.
	if (sends) MUST(unlink(argv[2]));
	while (access(argv[2], F_OK) == 0) sleep(1);
	_exit(0); // NCCL's threads are still running
}
