#include "api/objects/info.hpp"

#include "comm/native/native_mpi.hpp"

namespace libdpm::api {

Info read_info(MPI_Info info) {
  Info pairs;
  int count = 0;
  if (info != MPI_INFO_NULL) NATIVE_CALL(MPI_Info_get_nkeys, info, &count);
  for (int index = 0; index < count; ++index) {
    char key[MPI_MAX_INFO_KEY + 1] = "";
    int length = 0;
    int is_set = 0;
    NATIVE_CALL(MPI_Info_get_nthkey, info, index, key);
    NATIVE_CALL(MPI_Info_get_valuelen, info, key, &length, &is_set);
    std::string value(length, '\0');
    if (length > 0) NATIVE_CALL(MPI_Info_get, info, key, length, value.data(), &is_set);
    pairs.emplace(key, std::move(value));
  }
  return pairs;
}

MPI_Info make_info(const Info& info) {
  MPI_Info made = MPI_INFO_NULL;
  NATIVE_CALL(MPI_Info_create, &made);
  for (const auto& [key, value] : info) NATIVE_CALL(MPI_Info_set, made, key.c_str(), value.c_str());
  return made;
}

}  // namespace libdpm::api
