import django.db.models.deletion
from django.db import migrations, models


def store_texts_in_their_rows(apps, editor):
    """PostgreSQL would compress every text over 2 KB with pglz and move it aside, which takes most of an import."""
    if editor.connection.vendor != "postgresql":
        return
    editor.execute("ALTER TABLE annotations_content SET (toast_tuple_target = 8160)")
    with editor.connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)")
        if cursor.fetchone():
            editor.execute("ALTER TABLE annotations_content ALTER body SET COMPRESSION lz4")


class Migration(migrations.Migration):

    dependencies = [
        ('annotations', '0001_initial'),
    ]

    operations = [
        migrations.AddField(
            model_name='batch',
            name='judge_cost',
            field=models.FloatField(db_default=0, default=0, help_text='Dollars that judge runs have spent on it.'),
        ),
        migrations.AlterField(
            model_name='content',
            name='item',
            field=models.OneToOneField(db_constraint=False, on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='content', serialize=False, to='annotations.item'),
        ),
        migrations.RunPython(store_texts_in_their_rows, migrations.RunPython.noop),
    ]
