// Calls that would succeed on a stand-in with a wrong answer, and that libdpm does not support: the MPIs' own.

#include "api/entry/route.hpp"
#include "api/objects/requests.hpp"
#include "api/objects/spanning.hpp"

namespace libdpm::api {

/// For a parameter that points to the handle.
template <class Object>
struct At {
  static Object* find(const auto* handle) { return handle == nullptr ? nullptr : Object::find(*handle); }
};

// No request of ours is a generalized one.
DPM_REFUSE(MPI_Grequest_complete, 1, Request, 0)

#ifdef DPM_HAS_MPIX_STREAM_SEND
#define DPM_REFUSE_AND_LARGE(name, ...) DPM_REFUSE(name, __VA_ARGS__) DPM_REFUSE(name##_c, __VA_ARGS__)

DPM_REFUSE(MPIX_Stream_comm_create, 3, Spanning, 0)
DPM_REFUSE(MPIX_Stream_comm_create_multiplex, 4, Spanning, 0)
DPM_REFUSE(MPIX_Comm_get_stream, 3, Spanning, 0)
DPM_REFUSE_AND_LARGE(MPIX_Stream_send, 8, Spanning, 5)
DPM_REFUSE_AND_LARGE(MPIX_Stream_isend, 9, Spanning, 5)
DPM_REFUSE_AND_LARGE(MPIX_Stream_recv, 9, Spanning, 5)
DPM_REFUSE_AND_LARGE(MPIX_Stream_irecv, 9, Spanning, 5)
DPM_REFUSE_AND_LARGE(MPIX_Send_enqueue, 6, Spanning, 5)
DPM_REFUSE_AND_LARGE(MPIX_Isend_enqueue, 7, Spanning, 5)
DPM_REFUSE_AND_LARGE(MPIX_Recv_enqueue, 7, Spanning, 5)
DPM_REFUSE_AND_LARGE(MPIX_Irecv_enqueue, 7, Spanning, 5)
DPM_REFUSE_AND_LARGE(MPIX_Allreduce_enqueue, 6, Spanning, 5)
DPM_REFUSE(MPIX_Wait_enqueue, 2, At<Request>, 0)

DPM_ENTRY(MPIX_Waitall_enqueue, (int count, MPI_Request handles[], MPI_Status* statuses)) {
  for (int index = 0; handles != nullptr && index < count; ++index) {
    if (const Request* ours = Request::find(handles[index])) return ours->refuse("MPIX_Waitall_enqueue");
  }
  return NATIVE(MPIX_Waitall_enqueue)(count, handles, statuses);
}
#endif

#ifdef DPM_HAS_MPIX_THREADCOMM_INIT
DPM_REFUSE(MPIX_Threadcomm_init, 3, Spanning, 0)
DPM_REFUSE(MPIX_Threadcomm_start, 1, Spanning, 0)
DPM_REFUSE(MPIX_Threadcomm_finish, 1, Spanning, 0)
DPM_REFUSE(MPIX_Threadcomm_free, 1, At<Spanning>, 0)
#endif

}  // namespace libdpm::api
