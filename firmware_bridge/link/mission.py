"""Uploads a mission."""

from collections.abc import Sequence
from dataclasses import dataclass

from firmware_bridge.errors import LinkError
from firmware_bridge.link.conversation import Conversation
from firmware_bridge.link.mavlink import dialect

_RETRY_S = 0.7
_TRIES = 8
_UPLOADS = 4


@dataclass(frozen=True, slots=True)
class MissionItem:
    command: int  # a MAV_CMD
    latitude_deg: float = 0.0
    longitude_deg: float = 0.0
    altitude_m: float = 0.0
    parameters: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)
    frame: int = dialect.MAV_FRAME_GLOBAL_RELATIVE_ALT


def upload_mission(conversation: Conversation, items: Sequence[MissionItem]) -> None:
    """Replace the autopilot's mission. The first item is home: ArduPilot overwrites it, and PX4 is not sent it."""
    items = items[1:] if conversation.autopilot.setup.firmware == "px4" else items
    if not any(_upload(conversation, items) for _ in range(_UPLOADS)):
        raise LinkError("The autopilot never confirmed the mission. Check the link.")


def _upload(conversation: Conversation, items: Sequence[MissionItem]) -> bool:
    """Return False if the last answer was lost: ArduPilot then calls a repeat of the last item an error."""
    autopilot = conversation.autopilot
    outgoing: tuple[object, ...] = ("MISSION_COUNT", len(items))
    furthest, tries = -1, 0
    with conversation.listening("MISSION_REQUEST", "MISSION_REQUEST_INT", "MISSION_ACK") as replies:
        while (tries := tries + 1) <= _TRIES:
            autopilot.tell(conversation.now_s, str(outgoing[0]), *outgoing[1:])
            conversation.wait(_RETRY_S, lambda: any(map(autopilot.is_for_us, replies)))
            for reply in filter(autopilot.is_for_us, replies):
                if reply.msgname != "MISSION_ACK" and reply.seq < len(items):
                    outgoing = ("MISSION_ITEM_INT", *_fields(reply.seq, items[reply.seq]))
                    if reply.seq > furthest:
                        furthest, tries = reply.seq, 0
                elif reply.msgname != "MISSION_ACK" or reply.type == dialect.MAV_MISSION_INVALID_SEQUENCE:
                    conversation.wait(0.05)  # a repeated item crossed the next request
                elif reply.type == dialect.MAV_MISSION_ERROR and furthest == len(items) - 1 and tries > 1:
                    return False
                elif reply.type != dialect.MAV_MISSION_ACCEPTED:
                    result = dialect.enums["MAV_MISSION_RESULT"].get(reply.type)
                    cause = result.name if result else reply.type
                    raise LinkError(f"The autopilot refused the mission at item {max(furthest, 0)} ({cause}). Fix it.")
                elif furthest == len(items) - 1:
                    return True
            replies.clear()
    raise LinkError(f"The mission upload stopped after {furthest + 1} of {len(items)} items. Check the link.")


def _fields(index: int, item: MissionItem) -> tuple[object, ...]:
    place = (round(item.latitude_deg * 1e7), round(item.longitude_deg * 1e7), item.altitude_m)
    return (index, item.frame, item.command, 0, 1, *item.parameters, *place)
