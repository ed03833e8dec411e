from django.urls import path

from runs.pages import apps, event, events, function_list, functions, pausing, run, run_actions, run_list

urlpatterns = [
    path("functions/", function_list.function_list, name="functions"),
    path("functions/<int:function_id>/runs/", run_list.run_list, name="function-runs"),
    path("functions/<int:function_id>/configuration/", functions.configuration, name="configuration"),
    path("functions/<int:function_id>/invoke/", functions.invoke, name="invoke"),
    path("functions/<int:function_id>/pause/", pausing.pause, name="pause"),
    path("functions/<int:function_id>/resume/", pausing.resume, name="resume"),
    path("functions/<int:function_id>/held/", pausing.held, name="held"),
    path("functions/<int:function_id>/ticks/", functions.tick_list, name="ticks"),
    path("runs/", run_list.run_list, name="runs"),
    path("runs/<run_id>/", run.run_page, name="run"),
    path("runs/<run_id>/replay/", run_actions.replay, name="replay"),
    path("runs/<run_id>/rerun/", run_actions.rerun, name="rerun"),
    path("runs/<run_id>/edit/", run_actions.edit, name="edit-run"),
    path("runs/<run_id>/cancel/", run_actions.cancel, name="cancel"),
    path("events/", events.event_list, name="events"),
    path("events/send/", events.send, name="send"),
    path("events/names/", events.name_list, name="event-names"),
    path("events/names/options/", events.name_options, name="event-name-options"),
    path("events/<event_id>/", event.event_page, name="event"),
    path("events/<event_id>/preview/", event.preview, name="event-preview"),
    path("events/<event_id>/send/", event.resend, name="send-again"),
    path("apps/", apps.app_list, name="apps"),
    path("apps/<int:app_id>/", apps.app_page, name="app"),
]
