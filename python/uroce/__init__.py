"""RoCEv2 for testbenches: frames, a peer, and a link to the uroce program. It needs only the standard library."""
from .frame import Address, BadFrame, Opcode, Packet, icrc, icrc_is_right
from .link import SimLink
from .requester import Requester
from .responder import Region, Responder

__all__ = ["Address", "BadFrame", "Opcode", "Packet", "Region", "Requester", "Responder", "SimLink", "icrc",
           "icrc_is_right"]
