#include "content/aggregate_scan.hpp"

#include "bundle/catalog.hpp"

namespace sf {
namespace {

class AggregateScan {
 public:
  AggregateScan(Storage& storage, const AggregateContents& contents,
                const std::function<void(uint64_t, std::string_view)>& copy)
      : storage_{storage}, contents_{contents}, copy_{copy}, name_{aggregate_name(contents.info.id)} {}

  AggregateFaults run() && {
    if (bytes_at(0, aggregate_header_size) != aggregate_header(contents_.store, contents_.info.id))
      note_envelope(" has a damaged header");
    for (const SliceRow& row : contents_.slices) verify(Slice{row});
    if (!bytes_at(contents_.info.size, 1).empty() || end_ != contents_.info.size)
      note_envelope(" has another size than it was written with");
    return std::move(faults_);
  }

 private:
  /// Less at the object's end. Each call must start no earlier than the one before.
  std::string_view bytes_at(uint64_t offset, size_t length) {
    const uint64_t request = storage_.is_remote() ? 8 * MiB : MiB;
    while (!has_ended_ && end_ < offset + length) {
      const size_t kept = end_ - std::min(offset, end_);
      if (kept > 0) std::memmove(window_.data(), window_.data() + (window_.size() - kept), kept);
      // One byte too many shows an object that is too long.
      const size_t wanted = std::min(std::max(request, offset <= end_ ? offset + length - end_ : 0),
                                     std::max(contents_.info.size, end_) + 1 - end_);
      window_.resize(kept + wanted);
      size_t got = 0;
      try {
        got = storage_.read(name_, end_, window_.data() + kept, wanted);
      } catch (const MissingError& error) {
        faults_.is_missing = true;
        faults_.cause = error.what();
      }
      window_.resize(kept + got);
      if (copy_ && got > 0) copy_(end_, window_.view(kept, got));
      end_ += got;
      has_ended_ = got < wanted;
    }
    return window_.view().substr(std::min<uint64_t>(offset - (end_ - window_.size()), window_.size()),
                                 length);
  }

  void verify(const Slice& slice) {
    ContainerDecoder decoder{slice, bytes_at(slice.offset, slice.container_size()),
                             contents_.dictionaries.at(slice.dictionary).get()};
    for (ChunkId chunk = slice.first; slice.spans(chunk); chunk.take()) {
      if (!slice.holds(chunk) || decoder.decode(slice.place(chunk))) continue;
      faults_.chunks.push_back(chunk);
      note(concat(" is damaged at offset ", slice.offset_of(slice.place(chunk))));
    }
    if (!decoder.has_right_digests()) note_envelope(" has damaged digests");
  }

  void note(std::string_view fault) {
    if (faults_.cause.empty()) faults_.cause = concat(storage_.describe(name_), fault);
  }
  void note_envelope(std::string_view fault) {
    faults_.in_envelope = true;
    note(fault);
  }

  Storage& storage_;
  const AggregateContents& contents_;
  const std::function<void(uint64_t, std::string_view)>& copy_;
  std::string name_;
  /// The bytes before `end_`.
  Buffer window_;
  uint64_t end_ = 0;
  bool has_ended_ = false;

  AggregateFaults faults_;
};

}  // namespace

AggregateContents contents_of(const AggregateInfo& aggregate, ChunkReader& chunks, Bundle& bundle) {
  AggregateContents contents{bundle.state().store, aggregate, slices_in(bundle, aggregate.id)};
  for (const SliceRow& row : contents.slices)
    contents.dictionaries[row.dictionary] = chunks.dictionary(row.dictionary, bundle);
  return contents;
}

AggregateFaults scan_aggregate(Storage& storage, const AggregateContents& contents,
                               const std::function<void(uint64_t, std::string_view)>& copy) {
  return AggregateScan{storage, contents, copy}.run();
}

}  // namespace sf
