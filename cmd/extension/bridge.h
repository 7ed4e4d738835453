// What the C half and bridge.go share.
#include <stdint.h>

// call is one call of an SQL function. Go sets one of error, json and number, and C frees the text.
struct call {
	struct connection *connection;
	const char *function, *args[2];
	char *error, *json;
	int64_t number;
};

// satchel_is_interrupted reports whether the host has called sqlite3_interrupt.
int satchel_is_interrupted(struct call *call);
