#include "server/etcd/import.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/impl/codegen/client_unary_call.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/impl/codegen/rpc_method.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "etcd/rpc.pb.h"
#include "server/etcd/key_values.h"
#include "txn/commit/commit_record.h"
#include "txn/database.h"

namespace baton::server::etcd {
namespace {

namespace pb = etcdserverpb;

// So many of etcd's largest values still fit one message.
constexpr int kKeysEachPage = 1000;
constexpr std::chrono::seconds kFirstAnswerTimeMax{10};
constexpr std::chrono::seconds kAnswerTimeMax{120};

Result<std::string> ReadUnlessEmpty(const Path& file) {
  return file.empty() ? std::string() : FileSystem::Posix().Read(file);
}

// A client of the etcd that is copied.
class Source {
 public:
  Status Connect(const ImportOptions& options) {
    absl::string_view address = options.address;
    const bool is_https = absl::ConsumePrefix(&address, "https://");
    absl::ConsumePrefix(&address, "http://");
    address_ = std::string(absl::StripSuffix(address, "/"));
    grpc::SslCredentialsOptions tls;
    for (const auto& [file, pem] : {std::pair(&options.authority, &tls.pem_root_certs),
                                    {&options.certificate, &tls.pem_cert_chain},
                                    {&options.key, &tls.pem_private_key}}) {
      Result<std::string> text = ReadUnlessEmpty(*file);
      BATON_TRY(text);
      *pem = *std::move(text);
    }
    const bool uses_tls = is_https || !options.authority.empty() || !options.certificate.empty();
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    channel_ = grpc::CreateCustomChannel(
        "dns:///" + address_,
        uses_tls ? grpc::SslCredentials(tls) : grpc::InsecureChannelCredentials(), arguments);
    return options.user.empty() ? Status() : LogIn(options.user, options.password);
  }

  Status Call(const char* path, const google::protobuf::MessageLite& request,
              google::protobuf::MessageLite& response) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() +
                         std::exchange(patience_, kAnswerTimeMax));
    if (!token_.empty()) context.AddMetadata("token", token_);
    const grpc::internal::RpcMethod method(path, grpc::internal::RpcMethod::NORMAL_RPC);
    const grpc::Status status =
        grpc::internal::BlockingUnaryCall(channel_.get(), method, &context, request, &response);
    if (status.ok()) return {};
    return Error(Code::kUnavailable, "could not read from etcd at {}: {}", Quote(address_),
                 Quote(status.error_message()));
  }

 private:
  Status LogIn(const std::string& user, const Path& password_file) {
    const Result<std::string> text = FileSystem::Posix().Read(password_file);
    BATON_TRY(text);
    const absl::string_view line = absl::StripPrefix(*text, "\xEF\xBB\xBF");
    pb::AuthenticateRequest request;
    request.set_name(user);
    request.set_password(std::string(line.substr(0, line.find_first_of("\r\n"))));
    pb::AuthenticateResponse response;
    const Status answered = Call("/etcdserverpb.Auth/Authenticate", request, response);
    if (!answered.ok() && absl::StripAsciiWhitespace(request.password()) != request.password()) {
      return Error(answered.code(), "{}; the spaces around the password in {} count as part of it",
                   answered.message(), Quote(password_file.native()));
    }
    BATON_TRY(answered);
    token_ = response.token();
    // gRPC aborts the process on any other header.
    if (std::ranges::all_of(token_, absl::ascii_isprint)) return {};
    return Error(Code::kUnavailable, "etcd at {} gave a token that is not text", Quote(address_));
  }

  std::string address_;
  std::shared_ptr<grpc::Channel> channel_;
  std::string token_;
  std::chrono::seconds patience_ = kFirstAnswerTimeMax;
};

Status Load(const Mutation& mutation, std::int64_t revision, Loader& loader) {
  std::string record;
  BeginCommitRecord(record, Clock::System().WallTime());
  AppendMutation(record, mutation);
  return loader.Apply(record, revision);
}

Status LoadKey(const mvccpb::KeyValue& kv, std::int64_t newest, const Limits& limits,
               Loader& loader) {
  Status fits = limits.CheckKeyToStore(kv.key());
  if (fits.ok()) fits = limits.CheckValue(kv.value());
  if (!fits.ok()) {
    return Error(fits.code(), "could not copy {}: {}; see --max-key-size and --max-value-size",
                 QuoteBriefly(kv.key()), fits.message());
  }
  if (kv.create_revision() < 1 || kv.create_revision() > kv.mod_revision() ||
      kv.mod_revision() > newest || kv.version() < 1) {
    return Error(Code::kCorruption, "etcd gave {} with impossible revisions",
                 QuoteBriefly(kv.key()));
  }
  const Metadata metadata{static_cast<Position>(kv.create_revision()),
                          static_cast<std::uint64_t>(kv.version()),
                          static_cast<LeaseId>(kv.lease())};
  return Load({Mutation::Kind::kPut, KeySpace::kUser, kv.key(), kv.value(), 0, metadata},
              kv.mod_revision(), loader);
}

// After the keys, so that none is missed. A lease that has ended since gets a minute from the
// loader.
Status LoadLeases(Source& source, Loader& loader, Imported& imported) {
  pb::LeaseLeasesResponse listed;
  BATON_TRY(source.Call("/etcdserverpb.Lease/LeaseLeases", pb::LeaseLeasesRequest(), listed));
  for (const pb::LeaseStatus& lease : listed.leases()) {
    pb::LeaseTimeToLiveRequest request;
    request.set_id(lease.id());
    pb::LeaseTimeToLiveResponse shown;
    BATON_TRY(source.Call("/etcdserverpb.Lease/LeaseTimeToLive", request, shown));
    if (shown.grantedttl() <= 0 || lease.id() == 0) continue;
    const std::chrono::seconds ttl(std::min(shown.grantedttl(), kDurationMax.count() / 1000));
    const std::unique_ptr<Version> row = LeaseTable::Encode(ttl, "");
    BATON_TRY(
        Load({Mutation::Kind::kPut, KeySpace::kLeases, LeaseTable::KeyOf(lease.id()), row->value()},
             imported.revision, loader));
    ++imported.leases;
  }
  return {};
}

}  // namespace

Result<Imported> Import(const ImportOptions& source, const DatabaseOptions& target) {
  Source etcd;
  BATON_TRY(etcd.Connect(source));
  pb::RangeRequest request;
  request.set_key(std::string(kZeroByte));
  request.set_range_end(std::string(kZeroByte));
  request.set_limit(kKeysEachPage);
  pb::RangeResponse page;
  const auto read_page = [&] { return etcd.Call("/etcdserverpb.KV/Range", request, page); };
  BATON_TRY(read_page());  // First, so that a wrong address leaves no directory.

  Imported imported{.revision = page.header().revision()};
  request.set_revision(imported.revision);
  const auto fill = [&](Loader& loader) -> Result<Position> {
    while (true) {
      for (const mvccpb::KeyValue& kv : page.kvs()) {
        BATON_TRY(LoadKey(kv, imported.revision, target.limits, loader));
        request.set_key(KeyAfter(kv.key()));
        ++imported.keys;
      }
      if (!page.more() || page.kvs().empty()) break;
      BATON_TRY(read_page());
    }
    BATON_TRY(LoadLeases(etcd, loader, imported));
    request.clear_revision();
    request.clear_range_end();
    BATON_TRY(read_page());
    imported.latest_revision = std::max(imported.revision, page.header().revision());
    return imported.latest_revision;
  };
  BATON_TRY(Database::Rebuild(target, fill));
  return imported;
}

}  // namespace baton::server::etcd
