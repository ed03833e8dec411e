from django.db import models

from db.fields import UNCHECKED, IdField
from runs.models.runs import Run


class ImportedRun(models.Model):
    """A run that was in the files of one import, so that a link can list exactly those."""

    pk = models.CompositePrimaryKey("import_id", "run")
    import_id = IdField()
    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)

    class Meta:
        indexes = [models.Index(fields=["run"], name="imported_by_run")]
