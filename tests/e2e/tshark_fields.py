"""Holds every field of `uroce decode -v` against Wireshark's."""
import tshark
from captures import objects


def pairs(ours, theirs, names):
    """`names` has "OURS=THEIRS", or one word where they agree."""
    return [(ours + name.split("=")[0], theirs + name.split("=")[-1]) for name in names.split()]


def infiniband(header, names):
    return pairs(header + ".", f"infiniband.{header}.", names)


def cm(message, names):
    return pairs("cm.", f"infiniband.cm.{message}.", names)


FIELDS = [
    *pairs("eth.", "eth.", "destination=dst source=src type"),
    *pairs("vlan.", "vlan.", "priority drop_eligible=dei id type=etype"),
    *pairs("ipv4.", "ip.", "dscp=dsfield.dscp ecn=dsfield.ecn total_length=len id dont_fragment=flags.df ttl "
           "more_fragments=flags.mf fragment_offset=frag_offset protocol=proto checksum source=src destination=dst"),
    *pairs("ipv6.", "ipv6.", "version dscp=tclass.dscp ecn=tclass.ecn flow_label=flow payload_length=plen "
           "next_header=nxt hop_limit=hlim source=src destination=dst"),
    *pairs("udp.", "udp.", "source_port=srcport destination_port=dstport length checksum"),
    *pairs("pfc.", "macc.cbfc.", "priorities=enbv " + " ".join(f"time_{n}=pause_time.c{n}" for n in range(8))),
    *infiniband("grh", "version=ipver flow_label=flowlabel payload_length=paylen next_header=nxthdr hop_limit=hoplmt "
                "source=sgid destination=dgid"),
    *infiniband("bth", "opcode solicited=se migrated=m pad_count=padcnt version=tver pkey=p_key dest_qp=destqp "
                "ack_request=a reserved_2=reserved7 psn"),
    *infiniband("reth", "address=va rkey=r_key length=dmalen"),
    *pairs("atomiceth.", "infiniband.reth.", "address=va rkey=r_key"),
    *infiniband("atomiceth", "swap_add=swapdt compare=cmpdt"),
    *infiniband("atomicacketh", "original=origremdt"),
    *infiniband("aeth", "syndrome msn"),
    *infiniband("deth", "qkey=q_key source_qp=srcqp"),
    *pairs("", "infiniband.", "immdt.data=immdt ieth.rkey=ieth icrc=invariant.crc cm.local_id=cm.req "
           "cm.local_id=cm.rep cm.qp=cm.req.remoteqpneecn"),
    *infiniband("mad", "base_version=baseversion class=mgmtclass class_version=classversion method status "
                "class_specific=classspecific transaction=transactionid attribute=attributeid "
                "modifier=attributemodifier"),
    # Wireshark 4.0 reads a REQ's flow label and packet rate from the wrong bits, so those are left out.
    *cm("req", "service_id=serviceid guid=localcaguid qkey=localqkey qp=localqpn responder_resources=responderres "
        "local_eecn=localeecn initiator_depth=initdepth remote_eecn=remoteeecn remote_cm_timeout=remoteresptout "
        "transport=transpsvctype flow_control=e2eflowctrl psn=startpsn local_cm_timeout=localresptout "
        "retry_count=retrcount pkey mtu=pppmtu rdc_exists=rdcexist rnr_retry=rnrretrcount cm_retries=maxcmretr srq "
        "extended_transport=ext_transport local_lid=prim_locallid remote_lid=prim_remotelid local_gid=prim_localgid "
        "local_gid=prim_localgid_ipv4 remote_gid=prim_remotegid remote_gid=prim_remotegid_ipv4 "
        "traffic_class=prim_tfcclass hop_limit=prim_hoplim service_level=prim_sl subnet_local=prim_subnetlocal "
        "ack_timeout=prim_localacktout"),
    *pairs("rdma_cm.", "infiniband.cm.req.ip_cm.", "major_version=majv minor_version=minv ip_version=ipv "
           "source_port=sport source=sip4 source=sip6 destination=dip4 destination=dip6"),
    *cm("rep", "remote_id=remotecommid qkey=localqkey qp=localqpn local_eecn=localeecn psn=startpsn "
        "responder_resources=respres initiator_depth=initdepth ack_delay=tgtackdelay failover=failoveracc "
        "flow_control=e2eflowctrl rnr_retry=rnrretrcount srq guid=localcaguid"),
    *cm("rej", "subject=msgrej info_length=rejinfolen reason"),
    *(pair for name in ("rtu", "rej", "dreq", "drsp")
      for pair in cm(name, "local_id=localcommid remote_id=remotecommid")),
]


def as_ours(key, text, ours):
    if key in ("immdt.data", "ieth.rkey"):
        return int(text.replace(":", ""), 16)
    if isinstance(ours, int):
        return int(text, 0)
    return "::ffff:" + text if key.endswith("gid") and ":" not in text else text


def compare(uroce, path):
    """Returns how many values were compared. Each that Wireshark shows must be among ours, and the same."""
    ours = {frame["frame"]: frame["fields"] for frame in objects(
        uroce("decode", path, "-v", "--json", "--opcode", "pfc," + ",".join(map(str, range(256)))))}
    compared = 0
    for number, theirs in enumerate(tshark.fields(path, *{name for _, name in FIELDS}), 1):
        for name, text in theirs.items():
            keys = [key for key, other in FIELDS if other == name and key in ours[number]]
            assert keys, f"frame {number}: nothing stands for {name}"
            value = ours[number][keys[0]]
            assert value == as_ours(keys[0], text, value), f"frame {number}: {name} is {text}, and {keys[0]} {value}"
            compared += 1
    return compared
