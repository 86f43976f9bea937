#include "log/file_writer.hpp"

namespace sf {

CheckpointWriter::CheckpointWriter(Storage& storage, const StoreId& store, CheckpointName room)
    : store_{store},
      first_{room.first},
      upload_{storage.upload()},
      bodies_{*upload_, LogIndexEntry::end(room)} {}

void CheckpointWriter::add(const LogBody& body, const std::function<void(const Record&)>& visit) {
  index_ += bytes_of(LogIndexEntry{body.entry.digest, bodies_.position(), body.entry.length});
  const auto append = [&](std::string_view bytes) { bodies_.write(bytes); };
  visit ? body.read(visit, append) : body.verify(append);
}

NewLogFile CheckpointWriter::finish() {
  const CheckpointName span{first_, first_ + (index_.size() / sizeof(LogIndexEntry) - 1)};
  bodies_.flush();
  upload_->write(0, LogHeader::encode(store_, span) + index_);
  return {{span, size()}, std::move(upload_)};
}

NewLogFile write_snapshot(Storage& storage, const StoreId& store, TxnId last,
                          const std::function<void(const EmitRecord&)>& dump) {
  const CheckpointName span{{}, last};
  std::unique_ptr<Upload> upload = storage.upload();
  Appender index{*upload, LogIndexEntry::position(span, TxnId{1})};
  BodyWriter body{LogIndexEntry::end(span), [&](uint64_t offset, std::string_view bytes) {
                    if (offset + bytes.size() > largest_object)
                      throw SnapshotTooLarge{storage.location(),
                                             ": a snapshot would pass the limit of 5 GB for one object"};
                    upload->write(offset, bytes);
                  }};
  dump([&](const Record& record) {
    if (const auto* past = std::get_if<PastTxn>(&record))
      index.write(bytes_of(LogIndexEntry{.digest = past->digest}));
    body.add(record);
  });
  if (index.position() != LogIndexEntry::end(span))
    throw DamageError{"the state after transaction ", last, " is damaged: it lacks transactions"};
  index.flush();
  const LogIndexEntry entry = body.finish();
  upload->write(0, concat(LogHeader::encode(store, span), bytes_of(entry)));
  return {{span, entry.offset + entry.length}, std::move(upload)};
}

}  // namespace sf
