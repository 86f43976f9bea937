#include "copy/log_transfer.hpp"

#include "bundle/catalog.hpp"
#include "log/checkpoints.hpp"

namespace sf {

NewLogFile copy_snapshot(Log& source, CheckpointName name, Storage& destination, const EmitRecord& visit) {
  return write_snapshot(destination, source.store(), name.last, [&](const EmitRecord& emit) {
    source.bodies_of({name}).front().read([&](const Record& record) {
      visit(record);
      emit(record);
    });
  });
}

LogTransfer::LogTransfer(Log source, Bundle& state, Storage& destination, TxnId head)
    : source_{source}, state_{state}, destination_{destination}, head_{head} {
  const TxnId last = state.state().head;
  for (TxnId reached = head; reached < last;) {
    const Log::Continuation next = source_.after(reached);
    if (next.bodies.empty() || (next.snapshot && (next.snapshot->last > last || reached != head)))
      throw MissingError{source_.storage().location(), ": the log lacks transaction ", reached + 1};
    if (next.snapshot) {
      files_.push_back(
          copy_snapshot(source_, *next.snapshot, destination_, [&](const Record& record) { note(record); }));
      reached = next.snapshot->last;
      continue;
    }
    for (auto body = next.bodies.begin(); body != next.bodies.end() && reached < last; ++body)
      add(*body, reached = reached + 1);
  }
  close_checkpoint();
  // Writers and readers look for one transaction under this name first, and taking it decides any race.
  if (last == head + 1 && !has_snapshot()) files_.back().piece.is_segment = true;
}

// The aggregates to send are taken from the bundle, so that must know all that the log names.
void LogTransfer::note(const Record& record) {
  const auto* aggregate = std::get_if<AggregateInfo>(&record);
  if (aggregate == nullptr) return;
  named_.insert(aggregate->id);
  if (!has_aggregate(state_, aggregate->id) && !is_retired(state_, aggregate->id))
    throw DamageError{state_.name(), ": the bundle is damaged (it lacks aggregate ", aggregate->id,
                      "); sfcheck --rebuild makes it anew"};
}

void LogTransfer::add(const LogBody& body, TxnId txn) {
  if (body.entry.digest != digest_of(state_, txn))
    throw MissingError{body.file->describe(), ": does not hold the transaction that the bundle has"};
  if (open_ && open_->size() + body.entry.length > largest_object) close_checkpoint();
  if (!open_) {
    named_before_last_ = named_;
    open_.emplace(destination_, source_.store(), CheckpointName{txn, state_.state().head});
  }
  open_->add(body, [&](const Record& record) { note(record); });
}

void LogTransfer::close_checkpoint() {
  if (open_) files_.push_back(open_->finish());
  open_.reset();
}

void LogTransfer::update_listing(const NewLogFile* leaving) {
  std::vector<LogPiece> pieces = LogPieces{destination_}.all();
  if (leaving != nullptr)
    std::erase_if(pieces, [&](const LogPiece& piece) { return piece.span == leaving->piece.span; });
  Checkpointer{{destination_, source_.store()}}.publish_listing(pieces);
}

bool LogTransfer::publish(const std::function<bool(AggregateId)>& is_there) {
  if (files_.empty()) return true;
  // A version between two files may use aggregates that a compaction has deleted since. Then a snapshot of
  // the end goes first, and hides those versions until the last file is there.
  std::optional<NewLogFile> bridge;
  if (!std::ranges::all_of(named_before_last_, is_there))
    bridge = write_snapshot(destination_, source_.store(), state_.state().head,
                            [&](const EmitRecord& emit) { dump_records(state_, emit); });
  if (LogPieces{destination_}.last() != head_ || (bridge && !bridge->publish())) return false;
  for (const NewLogFile& file : files_) {
    // Behind a bridge, a file that is there already changes nothing.
    if (!file.publish() && !bridge) return false;
  }
  if (files_.back().piece.is_segment) return true;
  update_listing(bridge ? &*bridge : nullptr);
  if (bridge) destination_.remove(bridge->piece.name());
  // Only a bucket has no lock against this.
  const std::optional<LogBody> rival = Log{destination_, source_.store()}.find_segment(head_ + 1);
  if (rival && rival->entry.digest != digest_of(state_, head_ + 1))
    throw Error{destination_.location(),
                ": was written to during the copy, which has overruled that transaction ", head_ + 1};
  return true;
}

}  // namespace sf
