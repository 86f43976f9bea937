#include "commit/transaction.hpp"

#include "bundle/catalog.hpp"

namespace sf {

Transaction::Transaction(Bundle& bundle, Author author, std::string_view action, std::string_view token,
                         BodyWriter::Sink sink)
    : bundle_{bundle}, id_{bundle.state().head + 1}, next_{bundle.state().next}, applier_{bundle} {
  if (sink) body_.emplace(LogIndexEntry::end({id_, id_}), std::move(sink));
  const TxnInfo info{id_, Timestamp::now().seconds, std::string{action}, std::string{token}, next_.seq};
  write(Begin{info, digest_of(bundle, id_ - 1), random_digest()});
  if (bundle.is_in_format_1()) return;
  author.txn = id_;
  if (const Author last = find_author(bundle, id_); last.user != author.user || last.host != author.host)
    write(author);
}

void Transaction::write(const Record& record) {
  applier_.apply(record);
  if (body_) body_->add(record);
}

void Transaction::add_in_bulk(const Record& record) {
  write(record);
  has_records_ = true;
  if (const auto* change = std::get_if<NodeChange>(&record)) {
    next_.seq += change->stream_records();
    if (on_change) on_change(*change);
  }
}

LogIndexEntry Transaction::finish() {
  write(End{next_});
  const LogIndexEntry entry = body_ ? body_->finish() : LogIndexEntry{};
  applier_.seal(entry.digest);
  return entry;
}

}  // namespace sf
