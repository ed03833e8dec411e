from django.urls import path

from insights.alerts import pages
from insights.alerts.sending import pages as channels

urlpatterns = [
    path("alerts/", pages.alerts_page, name="alerts"),
    path("alerts/rules/new/", pages.rule_page, name="new-alert-rule"),
    path("alerts/rules/suggested/", pages.add_suggested, name="add-suggested-rules"),
    path("alerts/rules/<int:rule_id>/", pages.rule_page, name="alert-rule"),
    path("alerts/rules/<int:rule_id>/delete/", pages.delete_rule, name="delete-alert-rule"),
    path("alerts/rules/<int:rule_id>/mute/", pages.mute, name="mute"),
    path("alerts/rules/<int:rule_id>/unmute/", pages.unmute, name="unmute"),
    path("alerts/<alert_id>/", pages.alert_page, name="alert"),
    path("alerts/<alert_id>/close/", pages.close, name="close-alert"),
    path("settings/channels/", channels.channel_list, name="channels"),
    path("settings/channels/new/", channels.channel_page, name="new-channel"),
    path("settings/channels/<int:channel_id>/", channels.channel_page, name="channel"),
    path("settings/channels/<int:channel_id>/test/", channels.try_channel, name="test-channel"),
    path("settings/channels/<int:channel_id>/delete/", channels.delete_channel, name="delete-channel"),
    path("settings/channels/heartbeat/", channels.set_heartbeat, name="set-heartbeat"),
    path("settings/channels/heartbeat/remove/", channels.remove_heartbeat, name="remove-heartbeat"),
]
