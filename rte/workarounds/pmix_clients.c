#include "rte/workarounds/pmix_clients.h"

#include <pmix_version.h>

#if PMIX_VERSION_MAJOR == 4 && __has_include(<src/server/pmix_server_ops.h>)

#include <src/server/pmix_server_ops.h>
#include <stdio.h>
#include <string.h>

/* The internal structures may differ between any two releases. */
static bool headers_match_library(void) {
  char name[64];
  const int length =
      snprintf(name, sizeof name, "OpenPMIx %ld.%ld.%ld", PMIX_VERSION_MAJOR, PMIX_VERSION_MINOR, PMIX_VERSION_RELEASE);
  const char* loaded = PMIx_Get_version();
  return strncmp(loaded, name, length) == 0 && (loaded[length] < '0' || loaded[length] > '9');
}

static bool is_registered(const pmix_namespace_t* name_space) {
  const pmix_namespace_t* registered = NULL;
  PMIX_LIST_FOREACH(registered, &pmix_globals.nspaces, pmix_namespace_t) {
    if (registered == name_space) return true;
  }
  return false;
}

/* Only the table of clients still refers to it. */
static bool has_departed(const pmix_peer_t* client) {
  return client->sd < 0 && client->super.obj_reference_count == 1 && !is_registered(client->nptr);
}

void free_departed_pmix_clients(void) {
  if (!headers_match_library()) return;
  pmix_pointer_array_t* const clients = &pmix_server_globals.clients;
  for (int index = 0; index < clients->size; ++index) {
    pmix_peer_t* client = pmix_pointer_array_get_item(clients, index);
    if (client == NULL || !has_departed(client)) continue;
    pmix_pointer_array_set_item(clients, index, NULL);
    PMIX_RELEASE(client);
  }
}

#else

void free_departed_pmix_clients(void) {}

#endif
