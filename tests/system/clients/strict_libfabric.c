/* A libfabric.so.1 that stands in for hardware. It carries its traffic over the real library's tcp provider, but
 * demands what the provider that TEST_PROVIDER names does, by its manual page and its source:
 *
 *   cxi  Regions are bound to the endpoint and enabled. Keys are the provider's.
 *   efa  Local buffers are registered, RMA takes virtual addresses, and an event queue is bound. "efa-direct" is
 *        offered first.
 *   opx  Each context has room for the provider's own use.
 *
 * None has a wait object, and completions come out of order. TEST_FAULT makes it go wrong. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function)*)dlsym(real_library, #function))
#define REQUIRE(condition) require(condition, #condition)
/* Gives an object a copy of its table of calls, and keeps the original as real_NAME. */
#define TAKE_OVER(table, name) (real_##name = *(table), own_##name = real_##name, (table) = &own_##name)

static struct fi_ops_fabric real_fabric, own_fabric;
static struct fi_ops_domain real_domain, own_domain;
static struct fi_ops_mr real_memory, own_memory;
static struct fi_ops real_region, own_region, real_endpoint, own_endpoint;
static struct fi_ops_av real_addresses, own_addresses;
static struct fi_ops_cq real_queue, own_queue;
static struct fi_ops_msg real_messages, own_messages;
static struct fi_ops_rma real_rma, own_rma;

typedef struct {
  const char* start;
  size_t size;
  int is_bound;
} Region;

enum { most_peers = 64, sends_before_fault = 20, address_bits = 48 };
static void* real_library;
static char real_provider[64];
static int regions_unready, regions_bound, has_event_queue, sends, reads;
static int under_way[most_peers];

__attribute__((constructor)) static void load_real_library(void) { real_library = dlopen(REAL_LIBFABRIC, RTLD_NOW); }

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "FAIL the provider needs %s\n", what);
  _exit(1);
}

static int is_set(const char* variable, const char* value) {
  return getenv(variable) != NULL && strcmp(getenv(variable), value) == 0;
}

static int is(const char* provider) { return is_set("TEST_PROVIDER", provider); }
static int has_fault(const char* fault) { return is_set("TEST_FAULT", fault); }

static int memory_modes(void) {
  if (is("cxi")) return FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
  return is("efa") ? FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY : 0;
}

static void rename_to(char** name, const char* text) {
  free(*name);
  *name = strdup(text);
}

static struct fi_info* as_real(const struct fi_info* info, const char* provider) {
  struct fi_info* const copy = fi_dupinfo(info);
  rename_to(&copy->fabric_attr->prov_name, provider);
  copy->domain_attr->mr_mode = 0;
  return copy;
}

/* Memory. A provider's key holds the region's address, from which a reader works out the offset. */

static int bind_region(struct fid* region, struct fid* to, uint64_t flags) {
  REQUIRE(is("cxi") && to->fclass == FI_CLASS_EP && flags == 0);
  ((Region*)region->context)->is_bound = 1;
  ++regions_bound;
  return 0;
}

static int enable_region(struct fid* region, int command, void* argument) {
  Region* const record = region->context;
  REQUIRE(command == FI_ENABLE && argument == NULL && record->is_bound);
  --regions_unready;
  return 0;
}

static int close_region(struct fid* region) {
  regions_bound -= ((Region*)region->context)->is_bound;
  free(region->context);
  return real_region.close(region);
}

static int register_memory(struct fid* domain, const void* start, size_t size, uint64_t access, uint64_t offset,
                           uint64_t key, uint64_t flags, struct fid_mr** region, void* context) {
  static uint64_t count;
  REQUIRE(context == NULL);
  if (has_fault("no_registration")) return -FI_ENOMEM;
  if (memory_modes() & FI_MR_PROV_KEY) key = ++count << address_bits | (uintptr_t)start;
  Region* const record = malloc(sizeof *record);
  *record = (Region){.start = start, .size = size};
  REQUIRE(real_memory.reg(domain, start, size, access, offset, key, flags, region, record) == 0);
  (*region)->fid.context = (*region)->mem_desc = record;
  TAKE_OVER((*region)->fid.ops, region);
  own_region.bind = bind_region;
  own_region.control = enable_region;
  own_region.close = close_region;
  regions_unready += is("cxi");
  return 0;
}

/* Transfers. Each one's peer is kept in its context. */

static void check_transfer(const char* start, size_t size, const Region* descriptor, fi_addr_t peer, void* context) {
  REQUIRE(regions_unready == 0);
  REQUIRE(!is("efa") ||
          (descriptor != NULL && descriptor->start <= start && start + size <= descriptor->start + descriptor->size));
  REQUIRE(peer == FI_ADDR_UNSPEC || peer < most_peers);
  memset(context, 0xff, is("opx") ? sizeof(struct fi_context2) : 0);
  *(fi_addr_t*)context = peer;
}

static ssize_t count_if_posted(ssize_t result, fi_addr_t peer) {
  under_way[peer] += result == 0;
  return result;
}

static void count_completion(const fi_addr_t* context) {
  if (context != NULL && *context != FI_ADDR_UNSPEC) --under_way[*context];
}

static ssize_t post_receive(struct fid_ep* endpoint, void* start, size_t size, void* descriptor, fi_addr_t peer,
                            void* context) {
  check_transfer(start, size, descriptor, peer, context);
  return real_messages.recv(endpoint, start, size, NULL, peer, context);
}

static ssize_t post_send(struct fid_ep* endpoint, const void* start, size_t size, void* descriptor, fi_addr_t peer,
                         void* context) {
  check_transfer(start, size, descriptor, peer, context);
  if (sends >= sends_before_fault) {
    if (has_fault("sends_fail")) return -FI_EHOSTUNREACH;
    if (has_fault("no_room")) return -FI_EAGAIN;
    if (has_fault("sends_hang")) return count_if_posted(0, peer);
  }
  const ssize_t result = real_messages.send(endpoint, start, size, NULL, peer, context);
  sends += result == 0;
  return count_if_posted(result, peer);
}

static ssize_t post_read(struct fid_ep* endpoint, void* start, size_t size, void* descriptor, fi_addr_t peer,
                         uint64_t address, uint64_t key, void* context) {
  check_transfer(start, size, descriptor, peer, context);
  if (++reads == 1) fputs("the first read is posted\n", stderr);
  if (reads == 1 && has_fault("a_read_hangs")) return count_if_posted(0, peer);
  if (memory_modes() & FI_MR_VIRT_ADDR) address -= key & ((1ULL << address_bits) - 1);
  return count_if_posted(real_rma.read(endpoint, start, size, NULL, peer, address, key, context), peer);
}

static int has_blind_error(void) { return has_fault("blind_error") && sends >= sends_before_fault; }

static ssize_t read_queue(struct fid_cq* queue, void* out, size_t room) {
  if (has_blind_error()) return -FI_EAVAIL;
  struct fi_cq_msg_entry* const entries = out;
  const ssize_t count = real_queue.read(queue, entries, room);
  for (ssize_t index = 0; index < count; ++index) count_completion(entries[index].op_context);
  for (ssize_t front = 0, back = count - 1; front < back; ++front, --back) {
    const struct fi_cq_msg_entry swapped = entries[front];
    entries[front] = entries[back];
    entries[back] = swapped;
  }
  return count;
}

static ssize_t read_error(struct fid_cq* queue, struct fi_cq_err_entry* entry, uint64_t flags) {
  if (has_blind_error()) {
    entry->err = FI_EIO;
    return 1;
  }
  const ssize_t count = real_queue.readerr(queue, entry, flags);
  if (count == 1) count_completion(entry->op_context);
  return count;
}

static int remove_address(struct fid_av* addresses, fi_addr_t* peer, size_t count, uint64_t flags) {
  REQUIRE(under_way[*peer] == 0);
  return real_addresses.remove(addresses, peer, count, flags);
}

/* The objects. */

static int bind_endpoint(struct fid* endpoint, struct fid* to, uint64_t flags) {
  has_event_queue |= to->fclass == FI_CLASS_EQ;
  return real_endpoint.bind(endpoint, to, flags);
}

static int control_endpoint(struct fid* endpoint, int command, void* argument) {
  REQUIRE(command != FI_ENABLE || !is("efa") || has_event_queue);
  return real_endpoint.control(endpoint, command, argument);
}

static int close_endpoint(struct fid* endpoint) {
  REQUIRE(regions_bound == 0);
  memset(under_way, 0, sizeof under_way);
  return real_endpoint.close(endpoint);
}

static int open_endpoint(struct fid_domain* domain, struct fi_info* info, struct fid_ep** made, void* context) {
  struct fi_info* const real = as_real(info, real_provider);
  REQUIRE(real_domain.endpoint(domain, real, made, context) == 0);
  fi_freeinfo(real);
  TAKE_OVER((*made)->fid.ops, endpoint);
  own_endpoint.bind = bind_endpoint;
  own_endpoint.control = control_endpoint;
  own_endpoint.close = close_endpoint;
  TAKE_OVER((*made)->msg, messages);
  own_messages.recv = post_receive;
  own_messages.send = post_send;
  TAKE_OVER((*made)->rma, rma);
  own_rma.read = post_read;
  return 0;
}

static int open_queue(struct fid_domain* domain, struct fi_cq_attr* attributes, struct fid_cq** made, void* context) {
  if (attributes->wait_obj != FI_WAIT_NONE) return -FI_ENOSYS;
  REQUIRE(attributes->format == FI_CQ_FORMAT_MSG && real_domain.cq_open(domain, attributes, made, context) == 0);
  TAKE_OVER((*made)->ops, queue);
  own_queue.read = read_queue;
  own_queue.readerr = read_error;
  return 0;
}

static int open_addresses(struct fid_domain* domain, struct fi_av_attr* attributes, struct fid_av** made,
                          void* context) {
  REQUIRE(real_domain.av_open(domain, attributes, made, context) == 0);
  TAKE_OVER((*made)->ops, addresses);
  own_addresses.remove = remove_address;
  return 0;
}

static int open_domain(struct fid_fabric* fabric, struct fi_info* info, struct fid_domain** made, void* context) {
  struct fi_info* const real = as_real(info, real_provider);
  REQUIRE(real_fabric.domain(fabric, real, made, context) == 0);
  fi_freeinfo(real);
  TAKE_OVER((*made)->ops, domain);
  own_domain.endpoint = open_endpoint;
  own_domain.cq_open = open_queue;
  own_domain.av_open = open_addresses;
  TAKE_OVER((*made)->mr, memory);
  own_memory.reg = register_memory;
  return 0;
}

int fi_fabric(struct fi_fabric_attr* attributes, struct fid_fabric** made, void* context) {
  REQUIRE(strcmp(attributes->name, "efa-direct") != 0);
  struct fi_fabric_attr real = *attributes;
  real.prov_name = real_provider;
  REQUIRE(REAL(fi_fabric)(&real, made, context) == 0);
  TAKE_OVER((*made)->ops, fabric);
  own_fabric.domain = open_domain;
  return 0;
}

int fi_getinfo(uint32_t version, const char* node, const char* service, uint64_t flags, const struct fi_info* hints,
               struct fi_info** list) {
  const char* const provider = hints->fabric_attr->prov_name;
  if (provider == NULL || !is(provider) || (memory_modes() & ~hints->domain_attr->mr_mode) != 0 ||
      (is("opx") && !(hints->mode & FI_CONTEXT2)) || hints->domain_attr->data_progress == FI_PROGRESS_AUTO) {
    return -FI_ENODATA;
  }
  struct fi_info* const real = as_real(hints, "tcp");
  REQUIRE(REAL(fi_getinfo)(version, node, service, flags, real, list) == 0);
  fi_freeinfo(real);
  snprintf(real_provider, sizeof real_provider, "%s", (*list)->fabric_attr->prov_name);
  for (struct fi_info* offer = *list; offer != NULL; offer = offer->next) {
    rename_to(&offer->fabric_attr->prov_name, provider);
    offer->domain_attr->mr_mode = memory_modes();
  }
  if (is("efa")) {
    struct fi_info* const direct = fi_dupinfo(*list);
    rename_to(&direct->fabric_attr->name, "efa-direct");
    direct->next = *list;
    *list = direct;
  }
  return 0;
}

uint32_t fi_version(void) { return REAL(fi_version)(); }
const char* fi_strerror(int error) { return REAL(fi_strerror)(error); }
struct fi_info* fi_dupinfo(const struct fi_info* info) {
  return REAL(fi_dupinfo)(info);
}
void fi_freeinfo(struct fi_info* info) { REAL(fi_freeinfo)(info); }
