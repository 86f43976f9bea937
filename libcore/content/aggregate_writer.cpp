#include "content/aggregate_writer.hpp"

namespace sf {

void OwnAggregate::set_published(AggregateId id) {
  const std::lock_guard lock{mutex_};
  id_ = id;
  file_.reset();
}

bool OwnAggregate::read(uint64_t offset, char* into, size_t length) const {
  std::unique_lock lock{mutex_};
  const std::shared_ptr<const File> file = file_;
  const AggregateId id = id_;
  lock.unlock();
  try {
    return (file ? file->read_at(offset, into, length)
                 : storage_.read(aggregate_name(id), offset, into, length)) == length;
  } catch (const DamageError&) {
    return false;
  }
}

const SliceRow& AggregateWriter::add(const Container& container, ChunkId first, DictionaryId dictionary) {
  if (upload_ && size_ + container.bytes.size() > size_limit_) close();
  if (!upload_) {
    Storage& storage = sink_.store().storage();
    upload_ = spare_directory_.empty() ? storage.upload() : storage.upload_to_spare(spare_directory_);
    current_ = std::make_shared<OwnAggregate>(storage, upload_->reopen());
    size_ = aggregate_header_size;
  }
  upload_->write(size_, container.bytes.view());
  slices_.push_back({first,
                     static_cast<uint32_t>(container.table.chunks.size()),
                     {},
                     size_,
                     dictionary,
                     container.table.encode()});
  size_ += container.bytes.size();
  return slices_.back();
}

void AggregateWriter::close() {
  // One at a time bounds the memory of uploads, and gives the ids in order.
  if (!closed_.empty()) closed_.back().get();
  auto publish = [&sink = sink_, upload = std::move(upload_), own = std::move(current_), size = size_,
                  large = large_, slices = std::exchange(slices_, {})]() mutable {
    const std::unique_ptr<Upload> owned = std::move(upload);
    const AggregateId id = sink.publish_aggregate(
        *owned, [&](AggregateId tried) { owned->write(0, aggregate_header(sink.store().id(), tried)); });
    own->set_published(id);
    WrittenAggregate written{{id, size, large, owned->storage_id()}, std::move(slices)};
    for (SliceRow& slice : written.slices) slice.aggregate = written.info.id;
    return written;
  };
  closed_.push_back(std::async(std::launch::async, std::move(publish)).share());
}

std::vector<std::shared_future<WrittenAggregate>> AggregateWriter::finish() {
  if (upload_) close();
  return std::exchange(closed_, {});
}

}  // namespace sf
