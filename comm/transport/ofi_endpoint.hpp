#pragma once

#include <list>
#include <optional>
#include <unordered_map>

#include "comm/transport/ofi_domain.hpp"
#include "comm/transport/transport.hpp"
#include "rte/base/clock.hpp"

namespace libdpm::comm {

/// The way to one peer through the process's OfiDomain. After close() it lingers until its sends are over, since the
/// peer's address has to stay that long.
class OfiEndpoint final : public FastEndpoint, public Hook<OfiEndpoint> {
 public:
  /// Random, since a provider gives a dead process's address to the next, which then gets what was meant for that one.
  using Id = std::uint64_t;

  class Owner {
   public:
    /// Has attend() called from the next poll.
    virtual void needs_attention(OfiEndpoint& endpoint) = 0;
    /// Has the helper thread look in soon, if it sleeps.
    virtual void has_work() = 0;
    /// Returns once no read of that endpoint's can write to memory any more. No listener is called meanwhile.
    virtual void stop_reads(OfiEndpoint& endpoint) = 0;
    virtual bool poll() = 0;

   protected:
    ~Owner() = default;
  };

  OfiEndpoint(Owner& owner, OfiDomain& domain, Listener& listener, Id id);

  Address take_address() override;
  void connect(Address peers) override;
  bool send(const Header& header, const Buffer& payload) override;
  RemoteKey expose(std::uint32_t id, const Buffer& buffer) override;
  void release(std::uint32_t id) override { exposed_.erase(id); }
  Get get(std::uint32_t id, ByteView key, const Buffer& into) override;
  void drain() override;

  Id id() const { return id_; }
  /// Whom a message that libfabric has received is for.
  static Id addressee_of(ByteView message);
  void receive(ByteView message);
  /// The error is libfabric's number, or 0. This calls no listener.
  void completed(OfiOperation& operation, int error);

  /// Posts what libfabric had no room for, and tells the listener the news. Whether there was any.
  bool attend();
  /// Called at even intervals. It gives up on the peer once nothing has completed in that many of them.
  void review(int patience);

  /// libfabric's endpoint is about to be closed, and then has been.
  void abandon(const std::string& reason);
  void forget_domain();

  bool has_reads() const { return !reads_.empty(); }
  bool has_backlog() const { return !backlog_.empty(); }
  bool has_exposed_memory() const { return !exposed_.empty(); }
  /// Whether it waits for libfabric on its listener's behalf.
  bool is_busy() const { return !failure_ && (sends_ > 0 || has_reads()); }
  /// It is closed, and libfabric has nothing of its own any more.
  bool is_finished() const { return listener_ == nullptr && domain_ == nullptr; }

 private:
  struct Key {
    std::uint64_t address;
    std::uint64_t key;
  };

  /// It goes piece by piece, and its base describes the present one.
  struct Read : OfiOperation {
    std::uint32_t id = 0;
    Key source{};
    std::size_t left = 0;
    OfiPtr<fid_mr> region;
  };

  /// A packet of several messages, which may come in any order.
  struct Reassembly {
    Bytes payload;
    std::size_t missing = 0;
  };

  void close() override;
  bool has_room() const;
  void wake_peer_if_it_dozes();
  void start(OfiOperation& operation);
  void start_next_piece(Read& read);
  bool post(OfiOperation& operation);
  void discard(OfiOperation& operation);
  void give_up(std::string reason);

  Owner& owner_;
  /// Each is null once it is gone.
  OfiDomain* domain_;
  Listener* listener_;
  const Id id_;

  Id peer_id_ = 0;
  Bytes peer_address_;
  fi_addr_t peer_ = FI_ADDR_NOTAVAIL;
  bool peer_has_events_ = true;
  Clock::time_point last_sent_;

  /// Both count what is in the backlog too.
  int sends_ = 0;
  std::list<Read> reads_;
  HookedList<OfiOperation> backlog_;
  std::unordered_map<std::uint32_t, OfiPtr<fid_mr>> exposed_;
  /// By sequence number.
  std::unordered_map<std::uint32_t, Reassembly> reassemblies_;

  bool has_reached_peer_ = false;
  int silent_reviews_ = 0;
  bool has_refused_ = false;
  std::vector<std::uint32_t> complete_reads_;
  std::optional<std::string> failure_;
};

}  // namespace libdpm::comm
