from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('annotations', '0002_judge_cost_and_quick_texts'),
        ('judges', '0001_initial'),
    ]

    operations = [
        migrations.AddField(
            model_name='run',
            name='spending',
            field=models.JSONField(default=dict, help_text='A `tallies.Spending`, so that no page adds up its answers.'),
        ),
        migrations.AddIndex(
            model_name='answer',
            index=models.Index(condition=models.Q(('value__isnull', True)), fields=['version', 'id'], name='answer_unread'),
        ),
    ]
