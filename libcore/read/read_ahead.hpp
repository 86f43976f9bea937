#pragma once

#include "base/ordered_queue.hpp"
#include "read/reader.hpp"

namespace sf {

struct ByteRange {
  uint64_t offset = 0;
  uint64_t length = UINT64_MAX;
};

/// Reads files ahead and in parallel, and hands their parts over in the order asked.
/// Of a range of up to 16 MiB, nothing comes but its error if any of it has one. With a parallel step, it
/// comes as one part instead, unless holes are wanted.
class ReadAhead {
 public:
  struct Handlers {
    /// Called on the thread that adds files. After a part with an error, no more of that file comes.
    std::function<void(Part&)> in_order;
    /// If set, called first, on any thread.
    std::function<void(std::span<Part>)> in_parallel;
    /// If set, called before the bytes of the parts handed over so far go away.
    std::function<void()> before_reuse;
    bool wants_holes = false;
    size_t files_per_job = 2048;
  };
  ReadAhead(const Reader& reader, WorkerPool& pool, Handlers handlers);

  /// Call this while nothing is on its way. `mapped` outlives this.
  void use_places_of(const MappedChunks& mapped) { mapped_ = &mapped; }
  /// An entry that is no file comes as one empty part. A `place` is for a whole file of one chunk.
  void add(Entry entry, ByteRange range = {}, const CompactPlace& place = {});
  /// For a caller that has made the part itself.
  void add_part(Part part);
  /// Passes an error through, in its place.
  void add_failure(std::string path, std::exception_ptr error);
  /// Hands over everything that was added.
  void drain();

 private:
  struct Job {
    std::vector<Part> parts;
    Buffer buffer;
  };
  Job take_job();
  void adapt_to_frames(uint64_t job_bytes);
  void deliver(Job& job);
  void recycle(Job& job);

  const Reader& reader_;
  Handlers handlers_;
  const MappedChunks* mapped_ = nullptr;
  Job open_;
  uint64_t serial_ = 0;
  uint64_t open_bytes_ = 0;
  size_t job_files_;
  uint64_t job_bytes_;
  uint64_t budget_;
  /// Since the size of jobs was last judged.
  uint64_t bytes_asked_ = 0;
  uint64_t frame_bytes_before_;
  bool dropping_ = false;
  /// Jobs that are read, and wait for the rest of their last range.
  std::vector<Job> held_;
  std::vector<Job> spare_;
  std::vector<Buffer> large_spare_;
  OrderedQueue<Job> queue_;
};

}  // namespace sf
