#include "pack/writer_watch.hpp"

#include <fcntl.h>

#include <cerrno>
#include <csignal>

namespace sf {

WriterWatch::WriterWatch(const File& file, VolumeTraits volume) : file_{file} {
  // If a writer comes while the lease is held, the default signal would kill this process.
  ::fcntl(file.descriptor(), F_SETSIG, SIGURG);
  has_lease_ = ::fcntl(file.descriptor(), F_SETLEASE, F_RDLCK) == 0;
  const int refusal = has_lease_ ? 0 : errno;
  // Network file systems give the same refusal for other reasons.
  saw_writer_ = refusal == EAGAIN && (volume.is_local || volume.is_fuse);
  if (!volume.is_local) {
    blindness_ = "it is not on a local file system";
  } else if (refusal != 0 && !saw_writer_) {
    blindness_ = refusal == EACCES ? "another user owns it" : "this system gives no leases";
  }
}

WriterWatch::~WriterWatch() {
  if (has_lease_) ::fcntl(file_.descriptor(), F_SETLEASE, F_UNLCK);
}

bool WriterWatch::sees_writer() const {
  return saw_writer_ || (has_lease_ && ::fcntl(file_.descriptor(), F_GETLEASE) != F_RDLCK);
}

}  // namespace sf
