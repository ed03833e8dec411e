from django.contrib.staticfiles import finders
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from servestatic.middleware import ServeStaticMiddleware  # type: ignore[import-untyped]


class StaticFilesMiddleware(ServeStaticMiddleware):
    """Finds each file when it is first asked for. Of the SQL editor's hundreds of files, pages use three."""

    def add_files_from_finders(self) -> None:
        for finder in finders.get_finders():
            for storage in finder.storages.values():  # type: ignore[attr-defined]
                self.insert_directory(storage.location, self.static_prefix)

    async def __call__(self, request: HttpRequest) -> HttpResponseBase:
        url = request.path_info
        if url.startswith(self.static_prefix) and url not in self.files and (found := self.find_file(url)):
            self.files[url] = found
        response: HttpResponseBase = await super().__call__(request)
        return response
